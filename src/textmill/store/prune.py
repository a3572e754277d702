"""Freeing the space that old trainings take."""

import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from textmill.errors import InputError, TextmillError
from textmill.store import liveness
from textmill.store.connection import Store, every_page, local_path
from textmill.store.registry import MODEL_FOLDER, Registry
from textmill.store.tracking import training_id
from textmill.store.version import Version

STALE_STUDY_SECONDS = 30 * 24 * 3600
_MODEL_FOLDERS = re.compile(rf"{MODEL_FOLDER}(-[0-9a-f]{{8}})?")
_RUN_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class ModelPlan:
    """What `prune` would delete of one model. False if there is nothing."""

    name: str
    versions: list[Version]
    runs: list[str]  # the ids of training runs
    trials: list[str]  # the ids of trial runs
    files: dict[str, int]  # the size in bytes of each file or folder, by URI

    def __bool__(self) -> bool:
        return bool(self.versions or self.runs or self.trials or self.files)

    @property
    def bytes(self) -> int:
        return sum(self.files.values())


@dataclass(frozen=True)
class Plan:
    """What `prune` would delete, model by model. False if there is nothing."""

    keep_runs: int
    models: list[ModelPlan]

    def __bool__(self) -> bool:
        return bool(self.models)

    @property
    def bytes(self) -> int:
        return sum(model.bytes for model in self.models)


def plan(registry: Registry, name: str | None, keep_runs: int) -> Plan:
    """Work out what to delete, of one model or all. The newest `keep_runs` trainings stay."""
    if keep_runs < 0:
        raise InputError(f"The number of runs to keep cannot be negative, and is {keep_runs}.")
    known = _experiment_names(registry.store)
    if name is not None and name not in known:
        raise InputError(
            f"The store at {registry.store} has no model named {name!r}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    plans = [_plan(registry, each, keep_runs) for each in ([name] if name else known)]
    return Plan(keep_runs, [model for model in plans if model])


def apply(registry: Registry, plan: Plan) -> Plan:
    """Delete what is in the plan and is still unused, and return what was deleted."""
    done = []
    for shown in plan.models:
        with registry.lock(shown.name):
            if current := _plan(registry, shown.name, plan.keep_runs, within=shown):
                _delete(registry.store, current)
                done.append(current)
    if done and registry.store.database:
        with suppress(TextmillError):  # it needs room for a copy; freed pages are reused anyway
            registry.store.database.compact()
    return Plan(plan.keep_runs, done)


def _experiment_names(store: Store) -> list[str]:
    if not store.exists():
        return []
    with store.client() as client:
        found = every_page(client.search_experiments)
        return sorted(each.name for each in found if each.name != "Default")


def _plan(
    registry: Registry, name: str, keep_runs: int, within: ModelPlan | None = None
) -> ModelPlan:
    """What can be deleted of one model. With `within`, only of the trainings in that plan."""
    from mlflow.entities import ViewType

    store = registry.store
    with store.client() as client:
        experiment: Any = client.get_experiment_by_name(name)
        view = ViewType.ALL if store.database else ViewType.ACTIVE_ONLY
        runs = list(every_page(client.search_runs, [experiment.experiment_id], run_view_type=view))
    users = _versions_by_run(store)

    trainings = [run for run in runs if liveness.PROCESS_TAG in run.data.tags]  # newest first
    ended = [r for r in trainings if r.info.status != "RUNNING" or liveness.is_gone(r.data.tags)]
    # Counted apart, so that failed runs and data reports do not push out those with a version.
    ids = [run.info.run_id for run in trainings]
    with_version, without = [i for i in ids if users[i]], [i for i in ids if not users[i]]
    old = {run.info.run_id for run in ended} - {*with_version[:keep_runs], *without[:keep_runs]}
    if within is not None:
        shown = {*within.runs, *within.trials, *(version.run_id for version in within.versions)}
        old &= shown | {training_id(run) for run in runs if run.info.run_id in shown}

    past_champions = {version.number for version in registry.past_champions(name)}
    unwanted = {
        (name, version.number): version
        for version in registry.versions(name)
        if version.run_id in old and not version.aliases and version.number not in past_champions
        if within is None or version.number in {each.number for each in within.versions}
    }
    # A training is deleted with its versions, and only if no other version uses its files.
    unused = {run_id for run_id in old if users[run_id].keys() <= unwanted.keys()}
    versions = {key: version for key, version in unwanted.items() if version.run_id in unused}
    # Again, in case a version has the id of one run and the files of another.
    unused = {run_id for run_id in unused if users[run_id].keys() <= versions.keys()}
    trials = [r.info.run_id for r in runs if training_id(r) in old and not users[r.info.run_id]]

    uris = [] if len(ended) < len(trainings) else _stale_studies(store, name)
    for run in ended:
        run_id, uri = run.info.run_id, store.current_uri(run.info.artifact_uri)
        uris += [uri] if run_id in unused else _unused_models(store, uri, users[run_id].values())
    files = {uri: _size(store, uri) for uri in uris}
    return ModelPlan(name, list(versions.values()), sorted(unused), trials, files)


def _versions_by_run(store: Store) -> defaultdict[str, dict[tuple[str, int], str]]:
    """For each run id, the versions of any model that use it: their sources by name and number."""
    users: defaultdict[str, dict[tuple[str, int], str]] = defaultdict(dict)
    with store.client() as client:
        for version in every_page(client.search_model_versions):
            key = version.name, int(version.version)
            source = store.original_source(*key, version.source)
            # A version need not have a run id, but every way to name a run's files contains it.
            for run_id in {version.run_id, *_RUN_ID.findall(source)}:
                users[run_id][key] = source
    return users


def _delete(store: Store, plan: ModelPlan) -> None:
    # Files first, since on a full disk the database cannot even record a deletion. Runs last, so
    # that after a kill the next plan finds what is left.
    with store.client() as client:
        for uri in plan.files:
            _remove(store, uri)
        for version in plan.versions:
            client.delete_model_version(version.name, str(version.number))
        if store.database:
            store.database.erase_runs(plan.trials + plan.runs)
        else:
            for run_id in plan.trials + plan.runs:
                client.delete_run(run_id)


def _remove(store: Store, uri: str) -> None:
    path = local_path(uri)
    if path is None:
        with store.files(uri) as files:
            # Older MLflow servers delete by prefix: deleting `model` would take `model-1f2e3d4c`.
            for each in files.list_artifacts():
                files.delete_artifacts(each.path)
    elif path.is_dir():
        shutil.rmtree(path)
        if _RUN_ID.fullmatch(path.parent.name) and not any(path.parent.iterdir()):
            path.parent.rmdir()
    else:
        path.unlink(missing_ok=True)


def _unused_models(store: Store, artifact_uri: str, sources: Iterable[str]) -> list[str]:
    """The model folders in a run that no source names, such as one that a kill left unfinished."""
    used = {source.rstrip("/").rpartition("/")[2] for source in sources}
    with store.files(artifact_uri) as files:
        saved = {
            each.path for each in files.list_artifacts() if _MODEL_FOLDERS.fullmatch(each.path)
        }
        if not used <= saved:  # a source that we cannot match could mean any of them
            return []
        return [f"{artifact_uri}/{name}" for name in saved - used if files.list_artifacts(name)]


def _stale_studies(store: Store, name: str) -> list[str]:
    """The model's studies untouched for a month, except the newest, which the next search uses."""
    folder = store.home / "studies" / name
    if folder.resolve().parent != (store.home / "studies").resolve():
        return []
    by_age = sorted(folder.glob("*"), key=lambda path: path.lstat().st_mtime)
    cutoff = time.time() - STALE_STUDY_SECONDS
    return [path.as_uri() for path in by_age[:-1] if path.lstat().st_mtime < cutoff]


def _size(store: Store, uri: str, folder: str | None = None) -> int:
    if path := local_path(uri):
        return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
    with store.files(uri) as files:
        listed = files.list_artifacts(folder)
    return sum(_size(store, uri, f.path) if f.is_dir else f.file_size or 0 for f in listed)

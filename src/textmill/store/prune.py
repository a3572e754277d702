"""Freeing the space that old trainings take."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from textmill.errors import InputError, TextmillError
from textmill.store import liveness
from textmill.store.connection import Store, every_page, local_path
from textmill.store.registry import MODEL_FOLDER, Registry
from textmill.store.tracking import PARENT_TAG
from textmill.store.version import Version

STALE_STUDY_SECONDS = 30 * 24 * 3600
_MODEL_FOLDERS = re.compile(rf"{MODEL_FOLDER}(-[0-9a-f]{{8}})?")
_RUN_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class Files:
    """A file or a folder, on disk or among a server's artifacts."""

    uri: str
    bytes: int


@dataclass(frozen=True)
class ModelPlan:
    """What would go of one model."""

    name: str
    versions: list[Version] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)  # trainings that no remaining version came from
    trials: list[str] = field(default_factory=list)
    files: list[Files] = field(default_factory=list)
    studies: list[Files] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.versions or self.runs or self.trials or self.files or self.studies)

    @property
    def bytes(self) -> int:
        """Of files; the database shrinks too."""
        return sum(files.bytes for files in self.files + self.studies)


@dataclass(frozen=True)
class Plan:
    """What would go, for each model that has something to free. False if there is nothing."""

    keep_runs: int
    models: list[ModelPlan]

    def __bool__(self) -> bool:
        return bool(self.models)

    @property
    def bytes(self) -> int:
        return sum(model.bytes for model in self.models)


def plan(registry: Registry, name: str | None, keep_runs: int) -> Plan:
    """Deletes nothing. Each model's newest `keep_runs` trainings stay whole."""
    if keep_runs < 0:
        raise InputError(f"The number of runs to keep cannot be negative, and is {keep_runs}.")
    known = _experiments(registry.store)
    if name is not None and name not in known:
        raise InputError(
            f"The store at {registry.store} has no model named {name!r}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    plans = [_plan(registry, each, keep_runs) for each in ([name] if name else known)]
    return Plan(keep_runs, [model for model in plans if model])


def apply(registry: Registry, plan: Plan) -> Plan:
    """Delete what was planned and may still go, and give what went."""
    done = []
    for shown in plan.models:
        with registry.lock(shown.name):
            agreed = _plan(registry, shown.name, plan.keep_runs, within=shown)
            _delete(registry.store, agreed)
        done += [agreed] if agreed else []
    if done and registry.store.database:
        with suppress(TextmillError):  # it needs room for a copy; freed pages are reused anyway
            registry.store.database.compact()
    return Plan(plan.keep_runs, done)


def _experiments(store: Store) -> list[str]:
    if not store.exists():
        return []
    with store.client() as client:
        found = every_page(client.search_experiments)
        return sorted(each.name for each in found if each.name != "Default")


def _plan(
    registry: Registry, name: str, keep_runs: int, within: ModelPlan | None = None
) -> ModelPlan:
    from mlflow.entities import ViewType

    store = registry.store
    with store.client() as client:
        experiment: Any = client.get_experiment_by_name(name)
        view = ViewType.ALL if store.database else ViewType.ACTIVE_ONLY
        runs = list(every_page(client.search_runs, [experiment.experiment_id], run_view_type=view))
        # A version of any model counts: the UI can copy one to another name.
        used = list(every_page(client.search_model_versions))

    trainings = [run for run in runs if liveness.PROCESS_TAG in run.data.tags]
    ended = [r for r in trainings if r.info.status != "RUNNING" or liveness.is_gone(r.data.tags)]
    # Counted apart, so that failed runs and data reports do not push out those with a version.
    fruitful = {each.run_id for each in used}
    newest_first = [run.info.run_id for run in trainings]
    recent = {
        *[run_id for run_id in newest_first if run_id in fruitful][:keep_runs],
        *[run_id for run_id in newest_first if run_id not in fruitful][:keep_runs],
    }
    old = {run.info.run_id for run in ended} - recent
    if within is not None:
        shown = {*within.runs, *within.trials, *(version.run_id for version in within.versions)}
        old &= shown | {r.data.tags.get(PARENT_TAG) for r in runs if r.info.run_id in shown}

    reachable = {version.number for version in registry.past_champions(name)}
    versions = [
        version
        for version in registry.versions(name)
        if version.run_id in old and not version.aliases and version.number not in reachable
        if within is None or version.number in {each.number for each in within.versions}
    ]
    going = {(name, version.number) for version in versions}
    staying = [each for each in used if (each.name, int(each.version)) not in going]
    whole = old - {each.run_id for each in staying}

    doomed = []
    for run in ended:
        if run.info.run_id in whole:
            doomed.append(run.info.artifact_uri)
        else:
            sources = {each.source for each in staying if each.run_id == run.info.run_id}
            doomed += _unregistered_models(store, run.info.artifact_uri, sources)
    files = [_files(store, uri) for uri in doomed]
    trials = [run.info.run_id for run in runs if run.data.tags.get(PARENT_TAG) in old]
    studies = [] if len(ended) < len(trainings) else _stale_studies(store, name)
    return ModelPlan(name, versions, sorted(whole), trials, files, studies)


def _delete(store: Store, plan: ModelPlan) -> None:
    # Files first, since on a full disk the database cannot even record a deletion. Runs last, so
    # that after a kill the next plan finds what is left.
    with store.client() as client:
        for files in plan.files + plan.studies:
            _remove(store, files.uri)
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
            files.delete_artifacts()
    elif path.is_dir():
        shutil.rmtree(path)
        if _RUN_ID.fullmatch(path.parent.name) and not any(path.parent.iterdir()):
            path.parent.rmdir()
    else:
        path.unlink(missing_ok=True)


def _unregistered_models(store: Store, artifact_uri: str, sources: set[str]) -> list[str]:
    """The models in a run that no version uses, such as one that a kill left half written."""
    with store.files(artifact_uri) as files:
        names = [each.path for each in files.list_artifacts()]
    saved = {f"{artifact_uri}/{name}" for name in names if _MODEL_FOLDERS.fullmatch(name)}
    # A version made in the UI spells its source another way, and could mean any of them.
    return sorted(saved - sources) if sources <= saved else []


def _stale_studies(store: Store, name: str) -> list[Files]:
    """Untouched for a month. The newest stays, since the next search starts from it."""
    folder = store.home / "studies" / name
    if folder.resolve().parent != (store.home / "studies").resolve():
        return []
    by_age = sorted(folder.glob("*"), key=lambda path: path.lstat().st_mtime)
    cutoff = time.time() - STALE_STUDY_SECONDS
    return [_files(store, p.as_uri()) for p in by_age[:-1] if p.lstat().st_mtime < cutoff]


def _files(store: Store, uri: str) -> Files:
    if path := local_path(uri):
        return Files(uri, sum(p.stat().st_size for p in (path, *path.rglob("*")) if p.is_file()))
    with store.files(uri) as files:
        return Files(uri, sum(_sizes(files, None)))


def _sizes(files: Any, folder: str | None) -> Iterator[int]:
    for each in files.list_artifacts(folder):
        yield from _sizes(files, each.path) if each.is_dir else [each.file_size or 0]

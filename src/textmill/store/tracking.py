"""MLflow runs: one for each training, with a child for each trial."""

import json
import math
import tempfile
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from textmill.errors import TextmillError
from textmill.store import liveness
from textmill.store.connection import Store, every_page
from textmill.store.faults import EXISTS, MISSING, ignoring
from textmill.store.text import as_key, as_markdown, as_value, as_values
from textmill.store.ui import ui_link
from textmill.system.environment import without_secrets

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

PARENT_TAG = "mlflow.parentRunId"
_ORPHANED = "Its process was killed, ran out of memory or lost its machine."


@dataclass(frozen=True)
class Run:
    """An MLflow run to log to. Keys may hold any text, and threads may share a run."""

    id: str
    store: Store
    experiment_id: str
    artifact_uri: str

    @property
    def url(self) -> str:
        """The run's page in the MLflow UI."""
        return ui_link(self.store, f"experiments/{self.experiment_id}/runs/{self.id}")

    @property
    def name(self) -> str:
        with self.store.client() as client:
            return str(client.get_run(self.id).info.run_name)

    def log_params(self, params: Mapping[str, object]) -> None:
        with self.store.client() as client:  # which splits a batch that is too large
            client.log_batch(self.id, params=_params(params), synchronous=True)

    def log_metrics(self, metrics: Mapping[str, float | None], step: int = 0) -> None:
        """Log metrics, leaving out those that are None or not finite."""
        with self.store.client() as client:
            client.log_batch(self.id, metrics=_metrics(metrics, step), synchronous=True)

    def set_tags(self, tags: Mapping[str, object]) -> None:
        from mlflow.entities import RunTag

        with self.store.client() as client:
            entries = [RunTag(key, value) for key, value in as_values(tags).items()]
            client.log_batch(self.id, tags=entries, synchronous=True)

    def rename(self, run_name: str) -> None:
        self.set_tags({"mlflow.runName": _run_name(run_name)})

    def log_text(self, text: str, path: str) -> None:
        target = PurePosixPath(path)
        with self.store.files(self.artifact_uri) as files, tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / target.name
            file.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            files.log_artifact(str(file), str(target.parent) if target.parent.name else None)

    def log_json(self, value: object, path: str) -> None:
        self.log_text(json.dumps(value, indent=2, ensure_ascii=False, default=_for_json), path)

    def log_trial(
        self,
        run_name: str,
        params: Mapping[str, object],
        metrics: Mapping[str, float | None],
        curves: Mapping[str, Sequence[float]],
        tags: Mapping[str, object],
        started: float,
        seconds: float,
        failed: bool,
    ) -> None:
        """Record a trial that has ended as a child run. `started` is a Unix time."""
        points = _metrics(metrics, 0)
        for key, curve in curves.items():
            for step, value in enumerate(curve):
                points += _metrics({key: value}, step)
        with self.store.client() as client:
            child = client.create_run(
                self.experiment_id,
                start_time=int(started * 1000),
                tags=as_values(tags) | {PARENT_TAG: self.id},
                run_name=_run_name(run_name),
            ).info.run_id
            client.log_batch(child, points, _params(params), synchronous=True)
            ended = int((started + seconds) * 1000)
            client.set_terminated(child, "FAILED" if failed else "FINISHED", ended)

    def _end_early(self, status: str, reason: str) -> None:
        """End the run, with the reason as its description."""
        with self.store.client() as client:
            client.set_terminated(self.id, status)
        self.set_tags({"error": reason, "mlflow.note.content": as_markdown(reason)})


def find_run(store: Store, run_id: str) -> Run | None:
    """The run with this id, or None if it was deleted."""
    if run_id:  # a version that was registered by hand may have none
        with store.client() as client, ignoring(MISSING):
            info = client.get_run(run_id).info
            if info.lifecycle_stage == "active":
                return Run(run_id, store, info.experiment_id, info.artifact_uri)
    return None


@contextmanager
def start_run(store: Store, name: str, run_name: str, tags: Mapping[str, object]) -> Iterator[Run]:
    """Start a run in the model's experiment. It ends as FINISHED, FAILED or KILLED (Ctrl-C)."""
    with store.client() as client:
        if store.database:
            store.database.relocate()
        info = client.create_run(
            _experiment_id(store, client, name),
            tags=as_values(tags) | liveness.owner_tags(),
            run_name=_run_name(run_name),
        ).info
    run = Run(info.run_id, store, info.experiment_id, info.artifact_uri)
    try:
        with liveness.heartbeat(
            lambda: run.set_tags(liveness.owner_tags()), liveness.HEARTBEAT_SECONDS
        ):
            yield run
    except BaseException as error:
        with suppress(TextmillError):  # the first error matters more; `close_orphans` will tidy up
            failed, reason = isinstance(error, Exception), _reason(error)
            run._end_early("FAILED" if failed else "KILLED", reason)
            if run.name == info.run_name:  # the list of runs shows only names
                run.rename(f"{'failed' if failed else 'stopped'}: {textwrap.shorten(reason, 100)}")
        raise
    with store.client() as client:
        client.set_terminated(run.id, "FINISHED")


def _reason(error: BaseException) -> str:
    """Why a run ended early. Like the run's reports, it may quote the data."""
    if not isinstance(error, Exception):
        return "It was interrupted."
    cause = getattr(error, "original", None) or error  # a step's error comes in a `RedactedError`
    known = isinstance(cause, TextmillError)
    return without_secrets(str(cause) if known else f"{type(cause).__name__}: {cause}")


def close_orphans(store: Store, name: str) -> list[str]:
    """Mark as KILLED the model's running runs whose process has ended, and return their ids."""
    if not store.exists():
        return []
    with store.client() as client:
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            return []
        running = every_page(client.search_runs, [experiment.experiment_id], "status = 'RUNNING'")
        silent = [run.info for run in running if liveness.is_gone(_training_tags(client, run))]
        # Checked again, because a run may have finished normally since the search.
        orphans = [info for info in silent if client.get_run(info.run_id).info.status == "RUNNING"]
    for info in orphans:
        orphan = Run(info.run_id, store, info.experiment_id, info.artifact_uri)
        orphan._end_early("KILLED", _ORPHANED)
    return [info.run_id for info in orphans]


def training_id(run: Any) -> str | None:
    """The id of the training that this run is a trial of, or None if it is not a trial."""
    # `mlflow.start_run` names its source, so a run that a user nested in ours is told apart.
    return None if "mlflow.source.name" in run.data.tags else run.data.tags.get(PARENT_TAG)


def _training_tags(client: "MlflowClient", run: Any) -> dict[str, str]:
    parent = training_id(run)
    return dict((client.get_run(parent) if parent else run).data.tags)


def _experiment_id(store: Store, client: "MlflowClient", name: str) -> str:
    """The id of the model's experiment, which is created or restored if need be."""
    if client.get_experiment_by_name(name) is None:
        root = store.artifact_root
        location = root and f"{root.rstrip('/')}/{quote(name, safe='')}"
        store.check_artifact_location(name, location or "")
        # Without the tag, the UI opens an experiment on its page of LLM traces.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        with ignoring(EXISTS):
            client.create_experiment(name, location, kind)
    experiment: Any = client.get_experiment_by_name(name)
    store.check_artifact_location(name, experiment.artifact_location)
    if experiment.lifecycle_stage == "deleted":  # in the UI; its name stays taken
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def _run_name(run_name: str) -> str:
    return as_value(run_name)[:250]


def _params(params: Mapping[str, object]) -> list["Param"]:
    from mlflow.entities import Param

    return [Param(key, value) for key, value in as_values(params).items()]


def _metrics(metrics: Mapping[str, float | None], step: int) -> list["Metric"]:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    return [
        Metric(as_key(key), float(value), now, step)
        for key, value in metrics.items()
        if value is not None and math.isfinite(value)
    ]


def _for_json(value: Any) -> Any:
    """A value that JSON can hold: a NumPy value as a list or number, anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)

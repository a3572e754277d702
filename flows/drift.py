"""The drift check. It may start a training, whose model must pass the gate like any other."""

from pathlib import Path
from typing import Any

from prefect import flow

from textmill.api import open_registry
from textmill.config.loading import data_path, load_job
from textmill.errors import InputError
from textmill.flows.train import train
from textmill.monitoring.drift import DriftResult
from textmill.monitoring.redaction import redacted_errors
from textmill.orchestration import orphans
from textmill.system.terminal import tell
from textmill.tasks import announcing, live
from textmill.tasks.drift import announce, check


@flow(name="drift", persist_result=False)
def drift(job_file: str, settings: dict[str, Any] | None = None) -> DriftResult:
    """Compare the job's `drift.data`, new rows or a prediction log, with its champion's rows."""
    with redacted_errors("read the job"):
        job = load_job(job_file, settings or {})
    with orphans.owned():
        with announcing.failures(job, "drift"):
            registry = open_registry()
            if not (source := job.drift.data):
                raise InputError(
                    f"{job_file} has no `drift.data`: the new rows to check.",
                    summary="The job has no `drift.data`.",
                )
            result = check(registry, job, data_path(source, Path(job_file).parent))
            announce(registry, job, result)
        if result.drifted and job.drift.retrain:
            if on_trial := live.settle_trial(registry, job):
                tell(on_trial.reason)
            else:
                tell(f"The drift check started a training. {train(job).reason}")
    return result

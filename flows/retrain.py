"""The training flow for deployments. It reads the job file again at each run."""

from typing import Any

from prefect import flow

from textmill.config.loading import load_job
from textmill.flows.train import train
from textmill.monitoring.redaction import redacted_errors
from textmill.training.results import TrainResult


@flow(name="retrain", persist_result=False)
def retrain(job_file: str, settings: dict[str, Any] | None = None) -> TrainResult:
    """Train the job unless nothing has changed. `settings` override its keys, as `--set` does."""
    with redacted_errors("read the job"):
        job = load_job(job_file, settings or {})
    return train.fn(job)

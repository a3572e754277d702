"""The training flow for deployments. It reads the job file again at each run."""

from typing import Any

from prefect import flow

from textmill.api import open_registry
from textmill.config.loading import load_job
from textmill.flows.train import train
from textmill.monitoring.redaction import RedactedError, redacted_errors
from textmill.orchestration import orphans
from textmill.system.terminal import tell
from textmill.tasks import announcing, live
from textmill.training.results import TrainResult


@flow(name="retrain", persist_result=False)
def retrain(job_file: str, settings: dict[str, Any] | None = None) -> TrainResult:
    """Score the served answers, end a trial that is complete, and train if anything has changed.

    `settings` override the job's keys, as `--set` does.
    """
    with redacted_errors("read the job"):
        job = load_job(job_file, settings or {})
    with orphans.owned():
        try:
            with announcing.failures(job, "live"):
                live.score_served(open_registry(), job)
        except RedactedError as error:  # it was announced, and must not stop the training
            tell(str(error), style="yellow")
        with announcing.failures(job, "trial"):
            on_trial = live.settle_trial(open_registry(), job)
    return on_trial if on_trial and not job.force else train.fn(job)

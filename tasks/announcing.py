"""Reports how a run ended, to Prefect and to the job's webhook, without any of the data."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from uuid import UUID

import httpx
from prefect import get_client, get_run_logger
from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.runtime import flow_run

from textmill.config.job import Job
from textmill.data.lineage import read_lineage
from textmill.data.split import Split
from textmill.errors import TextmillError
from textmill.evaluation.metrics import format_score
from textmill.monitoring import notify
from textmill.monitoring.redaction import RedactedError, redact_quotes, redacted_errors
from textmill.monitoring.staleness import stale_warnings
from textmill.promotion.verdict import Verdict
from textmill.store.connection import Store
from textmill.store.registry import Registry
from textmill.store.text import as_markdown
from textmill.store.tracking import Run, find_run
from textmill.tasks.step import step
from textmill.training.results import TrainResult

_MIN_CLASS_ROWS = 5  # a label with fewer may be a text that slipped into the wrong column


@contextmanager
def failures(job: Job, flow: str) -> Iterator[None]:
    """Announce an exception in the block, without its text, and raise it as a `RedactedError`."""
    try:
        with redacted_errors(flow):
            yield
    except RedactedError as error:
        news = f"The {flow} run failed. {error}"
        notify.raise_alarm(job, "failure", flow, news, cause=repr(error.original))
        with suppress(httpx.HTTPError):  # Prefect's server may be what failed
            publish(job, flow, "failed", [str(error)])
        raise
    notify.clear_alarm(job, "failure", flow)


def link(run: Run) -> None:
    """Link the Prefect run to its MLflow run. Call it early, so that a failed run has it too."""
    create_link_artifact(run.url, "MLflow run")


def log_search(job: Job, split: Split) -> None:
    """Say in Prefect's log what the search is about to do."""
    get_run_logger().info(
        f"Searching with the {job.preset} preset for the best {job.metric}, on "
        f"{len(split.train):,} rows of {len(split.train.classes):,} classes. "
        f"{len(split.held_out):,} rows are held out."
    )


def post_verdict(job: Job, version: int, verdict: Verdict, score: float | None, run: Run) -> None:
    """Post the gate's verdict. Call it at once, since a promotion stands even if the run fails."""
    reason = redacted(verdict.reason, Registry(run.store), job.name, version)
    news = f"{_headline(job, version, verdict.outcome, score)}. {reason}"
    if verdict.promoted or verdict.waiting:
        notify.post(job, "promotion", news, run.url)
        notify.clear_alarm(job, "refusal", "gate")
    else:
        notify.raise_alarm(job, "refusal", "gate", news, run.url)


@step("announce")
def outcome(registry: Registry, job: Job, result: TrainResult) -> TrainResult:
    """Report a finished training. Returns `result` with a note for anything past `max_age`."""
    url = result.run_url or run_url(registry.store, result.run_id)
    if result.version is None:
        headline, facts = "unchanged", []
    else:
        headline = _headline(job, result.version, result.outcome, result.score)
        facts = [
            f"It is {result.description}, from {result.training_rows:,} rows and {result.trials} "
            f"trials, scored on {result.scored_rows:,} rows."
        ]

    for subject, warning in stale_warnings(registry, job).items():
        if warning:
            notify.raise_alarm(job, "stale", subject, warning)
            facts.append(warning)
            result = replace(result, notes=[*result.notes, warning])
        else:
            notify.clear_alarm(job, "stale", subject)
    # The notes quote cells and column names, so they are left to the terminal and the report.
    reason = redacted(result.reason, registry, job.name, result.version)
    publish(job, "train", headline, [reason, *facts], url)
    return result


def redacted(reason: str, registry: Registry, name: str, version: int | None) -> str:
    """`reason` with each quoted value hidden, except the classes of `version` and the champion."""

    def class_names() -> set[str]:
        names = set()
        for reference in [name, f"{name}/{version}"] if version else [name]:
            with suppress(TextmillError):  # there may be no champion, or its files may be lost
                lineage = read_lineage(registry.folder(registry.resolve(reference)))
                sizes = lineage.class_sizes().items()
                names |= {label for label, rows in sizes if rows >= _MIN_CLASS_ROWS}
        return names

    return redact_quotes(reason, class_names)


def publish(
    job: Job, flow: str, headline: str, paragraphs: list[str], url: str | None = None
) -> None:
    """Give the outcome to Prefect: as the run's name, in its log, and as an artifact."""
    title = f"{job.name}: {headline}"
    get_client(sync_client=True).set_flow_run_name(UUID(flow_run.id), title)
    for line in (title, *paragraphs):
        get_run_logger().info(line)
    page = [f"# {as_markdown(title)}", *map(as_markdown, paragraphs)]
    if url:
        page.append(f"[MLflow run]({url})")
    key = re.sub("[^a-z0-9]+", "-", f"{flow}-{job.name}".lower())  # Prefect groups by key
    create_markdown_artifact("\n\n".join(page), key, as_markdown(headline))


def run_url(store: Store, run_id: str) -> str | None:
    """The address of a run's page in MLflow."""
    with suppress(TextmillError):
        run = find_run(store, run_id)
        return run.url if run else None
    return None


def _headline(job: Job, version: int, outcome: str, score: float | None) -> str:
    return f"version {version} {outcome}, {job.metric} {format_score(job.metric, score)}"

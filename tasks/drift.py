"""Comparing new rows with those that the champion learned from."""

from textmill.config.job import Job
from textmill.monitoring import notify
from textmill.monitoring.drift import DriftResult, measure_drift
from textmill.store.registry import Registry
from textmill.tasks.announcing import publish, redacted, run_url
from textmill.tasks.step import step


@step("check for drift", retry=True)
def check(registry: Registry, job: Job, source: str) -> DriftResult:
    return measure_drift(registry, job.name, source, job)


@step("announce")
def announce(registry: Registry, job: Job, result: DriftResult) -> None:
    headline = f"{'drift' if result.drifted else 'no drift'} from version {result.version}"
    reason = redacted(result.reason, registry, result.name, result.version)
    if result.drifted:
        # The terms that moved differ at each check, so they must not count as news.
        notify.raise_alarm(job, "drift", "data", f"{headline}. {reason}", gist=headline)
    else:
        notify.clear_alarm(job, "drift", "data")
    compared = registry.resolve(f"{result.name}/{result.version}")
    publish(job, "drift", headline, [reason], run_url(registry.store, compared.run_id))

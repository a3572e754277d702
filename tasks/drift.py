"""Tasks that check new rows for drift from the champion's training data."""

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
        # The reason's wording differs at each check, so one alarm covers a version's drift.
        notify.raise_alarm(
            job, "drift", f"version-{result.version}", f"{headline}. {reason}", cause=headline
        )
    else:
        notify.clear_alarm(job, "drift", f"version-{result.version}")
    compared = registry.resolve(f"{result.name}/{result.version}")
    publish(job, "drift", headline, [reason], run_url(registry.store, compared.run_id))

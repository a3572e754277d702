"""Turns a job's `cron` and `every` keys into Prefect schedules."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule

from textmill.config.job import Job
from textmill.errors import InputError
from textmill.orchestration.prefect_internals import next_cron_time

Schedule = CronSchedule | IntervalSchedule


def schedules_by_flow(job: Job) -> dict[str, Schedule]:
    """The schedule of each flow. The drift check keeps the job's times unless it has its own."""
    zone = job.timezone or "UTC"
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"`timezone` must be a name such as Europe/Paris or UTC, not {zone!r}."
        ) from None
    times = {"retrain": job.cron or job.every}
    if job.drift.data:
        times["drift"] = job.drift.cron or job.drift.every or times["retrain"]
    elif job.drift.cron or job.drift.every or job.drift.retrain:
        raise InputError("A drift check needs `drift.data`: new rows, or a prediction log.")
    if not any(times.values()):
        raise InputError(
            "The job does not say when to run. Pass --cron '0 3 * * *' or --every SECONDS, "
            "or give it a `cron` or an `every` key."
        )
    return {flow: _schedule(when, zone) for flow, when in times.items() if when}


def _schedule(when: str | timedelta, zone: str) -> Schedule:
    if isinstance(when, timedelta):
        if not timedelta(seconds=1) <= when <= timedelta(days=3650):
            raise InputError(f"`every` must be from one second to ten years, not {when}.")
        return IntervalSchedule(interval=when, anchor_date=datetime.now(UTC), timezone="UTC")
    with suppress(ValueError):
        if len(when.split()) == 5:  # cron programs disagree on what a sixth field means
            next_cron_time(when, zone)
            return CronSchedule(cron=when, timezone=zone)
    raise InputError(
        "`cron` must be five fields (minute, hour, day, month, weekday) that name a real date, "
        f"such as '0 3 * * *', not {when!r}."
    )

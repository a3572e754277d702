"""When each of a job's flows is due."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from textmill.config.job import Job
from textmill.errors import InputError

_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=3650)


@dataclass(frozen=True)
class Timetable:
    when: str | timedelta  # a cron expression or an interval
    zone: ZoneInfo

    def __str__(self) -> str:
        if isinstance(self.when, str):
            return f"on the cron '{self.when}' ({self.zone})"
        return f"every {self.when}"

    def after(self, moment: datetime) -> datetime:
        if isinstance(self.when, str):
            return next(CronSim(self.when, moment.astimezone(self.zone)))
        return (moment + self.when).astimezone(self.zone)


def timetables(job: Job) -> dict[str, Timetable]:
    """By the name of the flow. The drift check keeps the job's times unless it has its own."""
    try:
        zone = ZoneInfo(job.timezone or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"`timezone` must be a name such as Europe/Paris or UTC, not {job.timezone!r}."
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
    return {flow: _checked(Timetable(when, zone)) for flow, when in times.items() if when}


def _checked(timetable: Timetable) -> Timetable:
    when = timetable.when
    if isinstance(when, timedelta):
        if not _SHORTEST <= when <= _LONGEST:
            raise InputError(f"`every` must be from one second to ten years, not {when}.")
        return timetable
    try:
        if len(when.split()) != 5:  # libraries disagree on what a sixth means
            raise CronSimError("Wrong number of fields")
        timetable.after(datetime.now(timetable.zone))
    except (CronSimError, StopIteration) as error:
        raise InputError(
            "`cron` must be five fields (minute, hour, day, month, weekday), such as '0 3 * * *', "
            f"not {when!r}. {str(error) or 'That day never comes'}."
        ) from None
    return timetable

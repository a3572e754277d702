"""Whether the data or the champion is older than the job's `max_age`."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from textmill.config.job import Job
from textmill.data.sources import locate
from textmill.errors import InputError
from textmill.store.registry import Registry, Version


def stale_warnings(registry: Registry, job: Job) -> dict[str, str | None]:
    """For "data" and for "champion", a warning if it is too old, or else None."""
    if not job.max_age or not (versions := registry.versions(job.name)):
        return {}
    limit, champion = datetime.now(UTC) - job.max_age, registry.champion(job.name)
    warnings: dict[str, str | None] = {"data": None, "champion": None}
    if (changed := _data_changed(job, versions)) < limit:
        warnings["data"] = (
            f"The data has not changed since {changed:%Y-%m-%d %H:%M} UTC, which is longer than "
            "max_age. Check that its export still runs."
        )
    if champion and champion.created < limit:
        warnings["champion"] = (
            f"The champion, version {champion.number}, dates from {champion.created:%Y-%m-%d %H:%M}"
            f" UTC, which is older than max_age. `textmill models {job.name}` lists the verdicts."
        )
    return warnings


def _data_changed(job: Job, versions: list[Version]) -> datetime:
    """When the data last changed: the earlier of its first version's time and its files' time.

    The files' time is not enough, since a stuck export can write the same rows every night.
    """
    rows = versions[-1].tags.get("data_fingerprint")
    same = takewhile(lambda each: each.tags.get("data_fingerprint") == rows, reversed(versions))
    seen = min(version.created for version in same)
    with suppress(InputError, OSError):  # a database has no files
        if times := [each.stat().st_mtime for each in locate(job.data) if isinstance(each, Path)]:
            return min(seen, datetime.fromtimestamp(max(times), UTC))
    return seen

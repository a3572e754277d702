"""Divides time into periods of one length. A day starts at midnight UTC, and a week on Monday."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Periods:
    length: timedelta = WEEK

    def start_of(self, time: datetime) -> datetime:
        """The start of the period that holds this time."""
        return time - (time - _A_MONDAY) % self.length

    def name(self, start: datetime) -> str:
        """A period's start as text. It has the time of day unless periods are whole days."""
        return f"{start:%Y-%m-%d %H:%M:%S}" if self.length % DAY else f"{start:%Y-%m-%d}"

    def __str__(self) -> str:
        return {DAY: "day", WEEK: "week"}.get(self.length, "period")

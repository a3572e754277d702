"""Dates and times of day as people and programs spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from textmill.errors import InputError

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?:(?:T|,? +)(.+))?")
_TIME = re.compile(
    r"(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?|(?=\s?[ap]))\s?(?:([ap])\.?m\.?)?"
    r"(\s?(?:[a-z]{1,5})?(?:[-+]\d\d?:?(?:\d\d)?)?)",
    re.IGNORECASE,
)
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_UNIX_TIME = re.compile(r"(\d{9,10})(\d{3}|\.\d+)?")
_SPREADSHEET_DAYS = re.compile(r"[2-6]\d{4}(\.\d+)?")  # 1954 to 2091
_LONGEST_DATE = 64


def parse_date(cell: str, order: str) -> datetime | None:
    """The moment that a cell spells, if it spells one: in UTC if it gives an offset."""
    if len(cell) > _LONGEST_DATE:
        return None
    with suppress(ValueError, OverflowError):
        moment = _moment(cell, order)
        if moment and moment.tzinfo:
            return moment.astimezone(UTC).replace(tzinfo=None)
        return moment
    return None


def parse_time(cell: str) -> float | None:
    """Seconds since midnight on the clock that a cell gives, if it gives one."""
    found = _TIME.fullmatch(cell)
    if not found or not (found[2] or found[4]):
        return None
    hours, minutes = int(found[1]), int(found[2] or 0)
    seconds = float((found[3] or "0").replace(",", "."))
    if hours > (12 if found[4] else 23) or minutes > 59 or seconds >= 60:
        return None
    if found[4]:
        hours = hours % 12 + 12 * (found[4].lower() == "p")
    return hours * 3600 + minutes * 60 + seconds


def date_order(name: str, cells: Iterable[str]) -> str:
    """Whether a column shows that it puts the day or the month first."""
    ambiguous = None
    for cell in cells:
        found = _NUMERIC_DATE.fullmatch(cell)
        if found and len(found[1]) <= 2:
            first, second = int(found[1]), int(found[3])
            if max(first, second) > 12:
                return "dmy" if first > 12 else "mdy"
            if first != second:
                ambiguous = ambiguous or cell
    if ambiguous:
        raise InputError(
            f"In the column {name!r}, {ambiguous!r} could have the day or the month first. "
            "Say which with --date-order dmy or --date-order mdy."
        )
    return "dmy"


def _moment(cell: str, order: str) -> datetime | None:
    if unix := _UNIX_TIME.fullmatch(cell):
        return datetime.fromtimestamp(int(unix[1]), UTC)
    if _SPREADSHEET_DAYS.fullmatch(cell):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(cell) * 86_400))
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    if found := _NUMERIC_DATE.fullmatch(cell):
        first, _, second, third, clock = found.groups()
        if len(first) > 2:
            year, month, day = first, second, third
        else:
            day, month = (first, second) if order == "dmy" else (second, first)
            year = third if len(third) == 4 else str(datetime.strptime(third, "%y").year)
        iso = f"{year}-{int(month):02}-{int(day):02} {clock or '00:00'}"
        with suppress(ValueError):
            return datetime.fromisoformat(iso)
        datetime(int(year), int(month), int(day))  # or dateutil would swap a month past 12
        return _in_words(iso)
    return _in_words(cell) if _MONTH.search(cell) else None


def _in_words(cell: str) -> datetime | None:
    from dateutil import parser

    # dateutil reads GMT+2 as POSIX does, two hours behind; people mean two ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", " ", cell)
    # A zone's name alone is ambiguous (IST is three zones), so such a time stays as written.
    one, other = (
        parser.parse(text, default=datetime(year, 1, 1), tzinfos=lambda _, offset: offset)
        for year in (2000, 2004)
    )
    return one if one == other else None  # they differ if the cell has no year

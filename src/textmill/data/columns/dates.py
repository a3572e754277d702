"""Parsing dates and times of day."""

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
_LONG_NUMBER = re.compile(r"(\d{9,})(\.\d+)?")
# Ten digits can be both YYYYMMDDHH and a Unix time. From 1990 on, that Unix time is after 2032.
_FIRST_YEAR_IN_TEN_DIGITS = 1990
_OTHER_COMPACT_DATES = {10: ["%y%m%d%H%M"], 12: ["%y%m%d%H%M%S", "%d%m%Y%H%M", "%m%d%Y%H%M"]}
_SPREADSHEET_DAYS = re.compile(r"[2-6]\d{4}(\.\d+)?")  # Excel's day numbers for 1954 to 2091
_LONGEST_DATE = 64


def parse_date(cell: str, order: str | None) -> datetime | None:
    """A cell's date and time, in UTC if it has an offset, or None if it is not a date.

    `order` is `dmy` or `mdy`. With no order, a cell that could be either is not a date.
    """
    if len(cell) > _LONGEST_DATE:
        return None
    if order is None:
        order, *others = _possible_orders(cell) or ["dmy"]
        if others:
            return None
    with suppress(ValueError, OverflowError):
        moment = _parse_datetime(cell, order)
        if moment and moment.tzinfo:
            return moment.astimezone(UTC).replace(tzinfo=None)
        return moment
    return None


def has_zone(cell: str) -> bool:
    """Whether a cell has an offset or is a Unix time, so that `parse_date` gives it in UTC."""
    order, *_ = _possible_orders(cell) or ["dmy"]
    with suppress(ValueError, OverflowError):
        moment = _parse_datetime(cell[:_LONGEST_DATE], order)
        return bool(moment and moment.tzinfo)
    return False


def parse_time(cell: str) -> float | None:
    """A cell's seconds since midnight, ignoring any time zone, or None if it is not a time."""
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


def infer_date_order(name: str, cells: Iterable[str]) -> str | None:
    """The date order of a column's cells, or None if it makes no difference to any of them."""
    ambiguous = None
    for cell in cells:
        orders = _possible_orders(cell)
        if len(orders) == 1:
            return orders[0]
        if orders:
            ambiguous = ambiguous or cell
    if ambiguous:
        raise InputError(
            f"In the column {name!r}, {ambiguous!r} could have the day or the month first. "
            "Say which with --date-order dmy or --date-order mdy."
        )
    return None


def _possible_orders(cell: str) -> list[str]:
    """The date orders that fit a cell. The list is empty if the order makes no difference."""
    found = _NUMERIC_DATE.fullmatch(cell)
    if not found or len(found[1]) > 2 or int(found[1]) == int(found[3]):
        return []
    if int(found[1]) > 12:
        return ["dmy"]
    return ["mdy"] if int(found[3]) > 12 else ["dmy", "mdy"]


def _parse_datetime(cell: str, order: str) -> datetime | None:
    if long_number := _LONG_NUMBER.fullmatch(cell):
        return _parse_digits(long_number[1])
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
        datetime(int(year), int(month), int(day))  # raises where dateutil would swap day and month
        return _parse_with_dateutil(iso)
    return _parse_with_dateutil(cell) if _MONTH.search(cell) else None


def _parse_digits(digits: str) -> datetime | None:
    """A date and time without separators, such as 202401311345, or else a Unix time."""
    if len(digits) in (10, 12, 14, 17) and digits.startswith(("19", "20")):
        with suppress(ValueError):
            moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:14]}")
            if len(digits) > 10 or moment.year >= _FIRST_YEAR_IN_TEN_DIGITS:
                return moment
        if len(digits) > 10:
            return None
    # A Unix time has 9 or 10 digits in seconds, and 12 or 13 in milliseconds.
    if len(digits) not in (9, 10, 12, 13) or _is_other_compact_date(digits):
        return None
    return datetime.fromtimestamp(int(digits if len(digits) <= 10 else digits[:-3]), UTC)


def _is_other_compact_date(digits: str) -> bool:
    """Whether these could be a date such as 310120241345, whose field order cannot be told."""
    if len(digits) == 10 and digits < "2":  # as a Unix time, this is before 2033
        return False
    for pattern in _OTHER_COMPACT_DATES.get(len(digits), ()):
        with suppress(ValueError):
            moment = datetime.strptime(digits, pattern)
            if 1900 <= moment.year < 2100 and moment.strftime(pattern) == digits:
                return True
    return False


def _parse_with_dateutil(cell: str) -> datetime | None:
    """A date with a month's name, AM or PM, or a zone's name. It must have a year."""
    from dateutil import parser

    # dateutil reads GMT+2 as POSIX does, two hours behind; people mean two ahead.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", " ", cell)
    # A zone's name alone is ambiguous (IST is three zones), so such a time stays as written.
    one, other = (
        parser.parse(text, default=datetime(year, 1, 1), tzinfos=lambda _, offset: offset)
        for year in (2000, 2004)
    )
    return one if one == other else None  # they differ if the cell has no year

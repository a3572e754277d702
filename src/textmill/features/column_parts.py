"""The numbers that can be read off a column: a date's month, a time's hour, a list's length."""

from collections.abc import Callable

import numpy as np

from textmill.arrays import Array, Floats

_SECONDS_IN_HOUR = 3600
_A_MONDAY = np.datetime64("1970-01-05")


def _since_start(dates: Array, period: str, unit: str) -> Floats:
    """Whole units since the start of the year, month or day that each date lies in."""
    elapsed = dates.astype(f"datetime64[{unit}]") - dates.astype(f"datetime64[{period}]")
    return _in_units(elapsed, unit)


def _in_units(elapsed: Array, unit: str) -> Floats:
    return np.where(np.isnat(elapsed), np.nan, elapsed.astype(f"m8[{unit}]").astype(np.int64))


# By kind of column, then by the part's name. Each gives NaN for a missing value.
NUMERIC_PARTS: dict[str, dict[str, Callable[[Array], Floats]]] = {
    "number": {"value": lambda numbers: numbers},
    "category": {},
    "date": {
        "year": lambda dates: _in_units(dates.astype("M8[Y]") - np.datetime64("0"), "Y"),
        "month": lambda dates: _since_start(dates, "Y", "M") + 1,
        "day": lambda dates: _since_start(dates, "M", "D") + 1,
        "weekday": lambda dates: _in_units(dates.astype("M8[D]") - _A_MONDAY, "D") % 7 + 1,
        "hour": lambda dates: _since_start(dates, "D", "h"),
        "trend": lambda dates: _in_units(dates - _A_MONDAY, "s"),
    },
    "time": {"hour": lambda seconds: np.floor(seconds / _SECONDS_IN_HOUR)},
    "list": {"count": lambda lists: np.fromiter(map(len, lists), np.float64, len(lists))},
}

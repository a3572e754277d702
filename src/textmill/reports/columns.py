"""Each column of a table on its own: what it holds, and how its values are spread."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats
from textmill.config.reading import ReadOptions
from textmill.data.columns import infer_kind, parse_column
from textmill.data.columns.dates import has_zone
from textmill.data.dataset import Dataset
from textmill.errors import InputError
from textmill.features.column_parts import NUMERIC_PARTS
from textmill.reports.charts import Axis, Bars
from textmill.reports.rendering import number

_COMMONEST = 8
_PROSE_SPACES = 4  # a column whose cells average this many spaces is shown as text
_MOST_STEPS = 32
_ZONE_CELLS = 200  # that are checked for a time zone
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CALENDAR: dict[str, dict[int, str]] = {
    "month": dict(enumerate(_MONTHS, 1)),
    "day": {day: str(day) for day in range(1, 32)},
    "weekday": dict(enumerate(_WEEKDAYS, 1)),
    "hour": {hour: str(hour) for hour in range(24)},
}


@dataclass
class Column:
    """What the data report shows about one column."""

    name: str
    role: str  # in the job, if it has one
    kind: str
    filled: float  # the share of its cells that are not blank
    distinct: int
    note: str = ""
    measures: dict[str, Floats] = field(default_factory=dict)  # its value, length or date parts
    spread: Bars | None = None  # a histogram
    commonest: Bars | None = None
    volumes: list[Bars] = field(default_factory=list)  # rows by year, month, day and hour


def describe_column(cells: "pd.Series[str]", data: Dataset | None, options: ReadOptions) -> Column:
    """The kind, statistics and charts of a column."""
    name = str(cells.name)
    counts = cells[cells.str.strip() != ""].value_counts()
    column = Column(name, _role(name, data), "empty", counts.sum() / len(cells), len(counts))
    if counts.empty:
        return column
    named = data.inputs.features.get(name) if data else None
    kind = column.kind = named or infer_kind(name, cells.tolist())
    wordy = not named and kind == "category" and cells.str.count(" ").mean() >= _PROSE_SPACES
    if len(counts) == 1 and column.filled == 1:
        column.note = f"Always “{counts.index[0][:60]}”"
    elif column.role == "label":
        column.kind = "category"
    elif column.role == "text" or (wordy and len(counts) > _MOST_STEPS):
        column.kind = "text"
        _measure(column, f"{name}: characters", np.asarray(cells.str.len(), np.float64))
    else:
        zone = _zone(counts.index.tolist()) if kind == "date" else ""
        column.note = zone and f"Charted {zone}"
        try:
            _explore(column, parse_column(name, cells.tolist(), kind, options), zone)
        except InputError as error:
            column.kind, column.note = "category", str(error)
        if column.kind == "category" and counts.iloc[0] > 1:
            column.commonest = Bars.of(name, counts.head(_COMMONEST).items())
    return column


def is_skewed(values: Floats) -> bool:
    """Whether a few large values would crowd the rest into a corner of a linear scale."""
    return bool(values.min() >= 0 and values.max() > 30 * max(float(np.median(values)), 1))


def _role(name: str, data: Dataset | None) -> str:
    if data is None:
        return ""
    roles = {
        "text": data.inputs.text,
        "label": data.labelling.columns,
        "label rule": data.labelling.sources,
        "feature": list(data.inputs.features),
    }
    return next((role for role, names in roles.items() if name in names), "")


def _zone(cells: list[str]) -> str:
    """Words that say that dates were converted to UTC, or "" if they are charted as written."""
    zoned = [has_zone(cell.strip()) for cell in cells[:: len(cells) // _ZONE_CELLS + 1]]
    if not any(zoned):
        return ""
    return "in UTC" if all(zoned) else "in UTC, where a zone is given"


def _explore(column: Column, values: Array, zone: str) -> None:
    """Add the measures and charts that suit the column's kind."""
    for part, read in NUMERIC_PARTS[column.kind].items():
        numbers = read(values)
        if part == "value":
            _measure(column, column.name, numbers)
        elif part == "count":
            _measure(column, f"{column.name}: count", numbers)
            if items := Counter(chain.from_iterable(values)):
                column.commonest = Bars.of(column.name, items.most_common(_COMMONEST))
        elif part != "trend" and np.nansum(numbers):  # a bare date is always at hour 0
            counts = Counter(numbers[~np.isnan(numbers)].astype(int).tolist())
            span = range(min(counts), max(counts) + 1)
            years = span if len(span) <= _MOST_STEPS else sorted(counts)
            steps = _CALENDAR.get(part) or {year: str(year) for year in years}
            pairs = [(label, counts[step]) for step, label in steps.items()]
            column.volumes.append(Bars.of(f"{column.name}: rows by {part} {zone}".strip(), pairs))
            column.measures[f"{column.name}: {part}"] = numbers


def _measure(column: Column, name: str, numbers: Floats) -> None:
    """Add one measure to the column, with its histogram."""
    numbers = np.where(np.abs(numbers) < 1e100, numbers, np.nan)  # their squares must be finite
    known = numbers[~np.isnan(numbers)]
    if len(known):
        column.measures[name] = numbers
        column.spread = _histogram(name, known)


def _histogram(title: str, values: Floats) -> Bars:
    """A histogram in which each bar is labelled with its lower edge."""
    low, high, whole = values.min(), values.max(), bool((values % 1 == 0).all())
    step = 1.0
    if whole and high - low < _MOST_STEPS:
        edges = low + np.arange(high - low + 1)
    elif is_skewed(values) and high < 1e9:
        steps = np.r_[0, np.outer(10.0 ** np.arange(9), [1, 2, 5]).ravel()]
        edges, title = steps[np.searchsorted(steps, low, "right") - 1 :], f"{title} (log scale)"
    else:
        ticks = Axis.around(title, values).ticks
        edges = np.linspace(ticks[0], ticks[-1], 5 * len(ticks) - 4)
        step = edges[1] - edges[0]
        # A rounding error would put a value that is on an edge into the bar before.
        places = 1 - math.floor(math.log10(step))
        edges = np.array([round(edge, places) for edge in edges.tolist()])
    counts = np.bincount(np.searchsorted(edges[1:], values, "right"))
    return Bars.of(title, zip((number(edge, step) for edge in edges), counts, strict=False))

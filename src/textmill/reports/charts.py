"""The data and scales of each kind of chart. `templates/charts.html` draws them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from textmill.arrays import Array, Floats
from textmill.reports.rendering import number

COLOURS = 8  # as many as `charts.css` has
Format = Callable[[float], str]


@dataclass(frozen=True)
class Axis:
    """An axis of a plot, which runs from its first tick to its last."""

    title: str
    ticks: list[float]
    format: Format = number
    logarithmic: bool = False

    @classmethod
    def shares(cls, title: str) -> "Axis":
        """An axis from 0% to 100%."""
        return cls(title, [0, 0.2, 0.4, 0.6, 0.8, 1], "{:.0%}".format)

    @classmethod
    def around(cls, title: str, values: Array, *, whole: bool = False) -> "Axis":
        """An axis with round ticks that span the values. With `whole`, they are integers."""
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        if math.isclose(low, high):
            margin = max(abs(low) / 100, 1 if whole else 0.01)
            low, high = low - margin, high + margin
        rough = max((high - low) / 5, whole)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough * 0.999)
        ticks = [step * at for at in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return cls(title, ticks, _compact)

    @classmethod
    def powers(cls, title: str, values: Array) -> "Axis":
        """A logarithmic axis, for values of 0 or more."""
        low = math.floor(math.log10(max(values.min(), 1)))
        high = max(math.ceil(math.log10(max(values.max(), 1))), low + 1)
        stride = (high - low) // 7 + 1
        ticks = [10.0**power for power in range(low, high + stride, stride)]
        return cls(title, [0, *ticks] if values.min() < 1 else ticks, _compact, logarithmic=True)

    def place(self, values: Array | float) -> Floats:
        """Each value's position along the axis, from 0 at the first tick to 1 at the last."""
        low, high, at = (
            np.log1p(each) if self.logarithmic else np.asarray(each)
            for each in (self.ticks[0], self.ticks[-1], values)
        )
        return np.asarray((at - low) / (high - low))


@dataclass(frozen=True)
class Series:
    """One line or set of points in a plot. A "guide" is dashed, and a "cloud" is faint dots."""

    name: str
    x: Array
    y: Array
    mark: Literal["line", "dots", "marked", "cloud", "guide"] = "line"
    figure: str = ""  # follows the name in the legend


@dataclass(frozen=True)
class Plot:
    """A line or scatter plot. `empty` is shown if it has no series."""

    title: str
    x: Axis
    y: Axis
    series: list[Series]
    empty: str = "Nothing to draw"

    def points(self, series: Series, width: int, height: int) -> list[str]:
        xs, ys = self.x.place(series.x) * width, (1 - self.y.place(series.y)) * height
        return [f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True)]


class Bar(NamedTuple):
    label: str
    value: float


@dataclass(frozen=True)
class Bars:
    """A bar chart. The template draws it with horizontal bars, or upright as a histogram."""

    title: str
    bars: list[Bar]
    format: Format = number

    @classmethod
    def of(
        cls, title: str, pairs: Iterable[tuple[object, float]], format: Format = number
    ) -> "Bars":
        return cls(title, [Bar(str(label), float(value)) for label, value in pairs], format)

    @property
    def longest(self) -> float:
        return max((bar.value for bar in self.bars), default=0) or 1


class Cell(NamedTuple):
    row: int
    column: int
    text: str
    strength: float  # from -1 to 1; the sign picks the colour


@dataclass(frozen=True)
class HeatMap:
    """A grid that shows `values` as text and `strengths` as colour."""

    title: str
    rows: list[str]
    columns: list[str]
    values: Array
    strengths: Floats
    format: Format = number
    caption: str = ""

    @property
    def cells(self) -> list[Cell]:
        """The cells that are not zero. Leaving out the rest keeps a large matrix's file small."""
        return [
            Cell(row, column, self.format(self.values[row, column]), self.strengths[row, column])
            for row, column in np.argwhere(np.nan_to_num(self.values)).tolist()
        ]


def _compact(tick: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e4, "k")):
        if size <= abs(tick) < 1e15:
            return f"{tick / (1e3 if suffix == 'k' else size):.12g}{suffix}"
    return f"{tick:.12g}"

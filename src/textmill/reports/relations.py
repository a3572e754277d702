"""Statistics of a table's numeric columns: by label, correlations and principal components."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Indicators
from textmill.reports.charts import COLOURS, Axis, HeatMap, Plot, Series
from textmill.reports.columns import is_skewed
from textmill.reports.rendering import percent
from textmill.reports.sampling import sample_rows

_MOST_MEASURES = 24
_SCATTER_PLOTS = 5
_DOTS = 900
_FEWEST_DOTS = 60  # for each label, so that a rare one can be seen


@dataclass(frozen=True)
class Relations:
    """The data report's Numbers section. A measure is a number column, or one such as a length."""

    summary: pd.DataFrame  # measures x mean, variance and quantiles
    means: pd.DataFrame  # measures x the largest labels
    variances: pd.DataFrame
    correlation: HeatMap | None
    scatters: list[Plot]
    components: Plot | None


def relate(measures: pd.DataFrame, classes: list[str], targets: Indicators) -> Relations:
    """The statistics and plots of `measures`. In `targets`, an unlabelled row is all false."""
    largest = np.sort(np.argsort(-targets.sum(axis=0), kind="stable")[:COLOURS])
    groups = {classes[label]: targets[:, label] for label in largest if targets[:, label].any()}
    means = pd.DataFrame({name: measures[rows].mean() for name, rows in groups.items()})
    variances = pd.DataFrame({name: measures[rows].var() for name, rows in groups.items()})
    summary = measures.describe().T.assign(variance=measures.var())
    varying = measures.loc[:, measures.std() > 0].iloc[:, :_MOST_MEASURES]
    if varying.shape[1] < 2:
        return Relations(summary, means, variances, None, [], None)

    names, correlations = list(varying.columns), varying.corr().to_numpy()
    heat = HeatMap("Correlation (Pearson)", names, names, correlations, correlations, _two_places)
    dots = _dots(groups or {"": np.ones(len(measures), bool)})
    scatters = [
        _scatter(f"{up} against {across}", varying[across], varying[up], dots)
        for across, up in _pairs(varying, means)
    ]
    return Relations(summary, means, variances, heat, scatters, _components(varying, dots))


def _two_places(value: float) -> str:
    return f"{value:z.2f}"


def _pairs(measures: pd.DataFrame, means: pd.DataFrame) -> list[tuple[str, str]]:
    """The pairs of measures to plot, starting with those whose means differ most by label.

    Measures with only two values come last, because their plots show little.
    """
    gaps = (means.std(axis=1) / measures.std()).fillna(0)
    names = sorted(measures.columns, key=lambda name: (measures[name].nunique() <= 2, -gaps[name]))
    return [(across, up) for at, up in enumerate(names) for across in names[:at]][:_SCATTER_PLOTS]


def _dots(groups: dict[str, Array]) -> dict[str, Array]:
    """The rows to draw of each label, largest label first so that it hides no other."""
    members = {name: np.flatnonzero(rows) for name, rows in groups.items()}
    total = sum(map(len, members.values()))
    return {
        name: rows[sample_rows(len(rows), max(_FEWEST_DOTS, _DOTS * len(rows) // total))]
        for name, rows in sorted(members.items(), key=lambda pair: -len(pair[1]))
    }


def _scatter(
    title: str, across: "pd.Series[float]", up: "pd.Series[float]", dots: dict[str, Array]
) -> Plot:
    xs, ys = across.to_numpy(), up.to_numpy()
    known = ~np.isnan(xs + ys)
    series = [
        Series(name, xs[rows[known[rows]]], ys[rows[known[rows]]], "cloud")
        for name, rows in dots.items()
    ]
    return Plot(
        title,
        _axis(str(across.name), np.concatenate([each.x for each in series])),
        _axis(str(up.name), np.concatenate([each.y for each in series])),
        series,
    )


def _axis(title: str, values: Floats) -> Axis:
    if len(values) and is_skewed(values):
        return Axis.powers(f"{title} (log scale)", values)
    return Axis.around(title, values, whole=bool((values % 1 == 0).all()))


def _components(measures: pd.DataFrame, dots: dict[str, Array]) -> Plot:
    standard = ((measures - measures.mean()) / measures.std()).fillna(0).to_numpy()
    variances, directions = np.linalg.eigh(standard.T @ standard)
    shares = np.maximum(variances, 0) / variances.sum()
    first, second = (
        pd.Series(standard @ directions[:, at], name=f"{word}: {percent(shares[at])} of variance")
        for word, at in (("First", -1), ("Second", -2))
    )
    return _scatter("The first two principal components", first, second, dots)

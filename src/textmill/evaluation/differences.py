"""How two versions differ on one file: in their scores, and row by row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from textmill.arrays import Array, Rows
from textmill.config.job import Metric
from textmill.data.rows import RowInfo
from textmill.data.source_info import source_info
from textmill.evaluation.bootstrap import resampled_objectives
from textmill.evaluation.intervals import Answered, Estimate
from textmill.evaluation.metrics import Predictions, direction
from textmill.evaluation.side_by_side import SideBySide

FEWEST_TEXTS = 20  # for a bootstrap interval
SIDES = ("first", "second")


@dataclass(frozen=True)
class VersionScores:
    """One version's figures. Those that need labels are None without them."""

    version: str
    learned_rows: int
    share_answered: float | None  # of all the rows, labelled or not
    score: float | None = None
    accuracy: float | None = None
    answered: Answered | None = None  # of the labelled rows
    only_right: int | None = None  # rows that it answers rightly, and the other does not


@dataclass(frozen=True)
class Comparison:
    """What `compare --json` prints."""

    file: str
    rows: int
    labelled_rows: int
    differing_rows: int
    agreement: float
    metric: Metric
    first: VersionScores
    second: VersionScores
    difference: float | None  # the second's score minus the first's
    low: float | None
    high: float | None
    better: str | None  # the version that is ahead, if the interval leaves out 0


def summarise(both: SideBySide) -> Comparison:
    """The versions' scores on the second one's metric, and how often they agree."""
    metric, units = both.sides[1].version.lineage.metric, both.sides[1].keys[both.labelled]
    pair = both.predictions() if len(units) else []
    right = _who_is_right(both, both.differing)
    scores = []
    for at, side in enumerate(both.sides):
        facts = side.version.name, side.learned_rows, float(1 - side.result.withheld.mean())
        if not pair:
            scores.append(VersionScores(*facts))
            continue
        score = pair[at].score(metric)
        scores.append(
            VersionScores(
                *facts,
                None if np.isnan(score) else score,
                pair[at].score("accuracy"),
                Answered.of(pair[at], units),
                right.count(SIDES[at]),
            )
        )
    change, better = _difference(pair, metric, units) if pair else Estimate(), None
    if change.low is not None and change.high is not None and change.low * change.high > 0:
        better = scores[direction(metric) * change.low > 0].version
    rows, differing = len(both.table), len(both.differing)
    counts = both.name, rows, len(units), differing, 1 - differing / rows
    return Comparison(
        *counts, metric, scores[0], scores[1], change.score, change.low, change.high, better
    )


def describe_difference(result: Comparison) -> str:
    """The difference of the scores, its interval, and what they show."""
    if result.difference is None:
        return f"These rows have too few classes to give {result.metric}."

    def signed(change: float) -> str:
        return f"{change:+.4f}" if result.metric == "log_loss" else f"{100 * change:+.1f}"

    unit = "" if result.metric == "log_loss" else " points"
    change = (
        f"The change in {result.metric} is {signed(result.difference)}{unit}, "
        f"on {result.labelled_rows:,} labelled rows"
    )
    if result.low is None or result.high is None:
        return f"{change}. An interval needs {FEWEST_TEXTS} different texts."
    outcome = f"{result.better} is better." if result.better else "Neither is clearly better."
    return f"{change} (95% interval {signed(result.low)} to {signed(result.high)}). {outcome}"


def differing_table(both: SideBySide) -> pd.DataFrame:
    """The rows on which the versions differ, with each one's answer, in the file's order."""
    rows, info = both.differing, RowInfo.of(both.table, source_info(both.table))
    added: dict[str, object] = {"row": [info.place(row) for row in rows]}
    for key, side in zip(SIDES, both.sides, strict=True):
        model, answers = side.version.model, [side.answers[row] for row in rows]
        added[key] = [a and a[0] if not model.multilabel else a for a in answers]
        added[f"{key}_confidence"] = side.confidence[rows].round(6)
        if model.withholding:
            reasons = [side.result.unfamiliar[rows], side.result.unsure[rows]]
            added[f"{key}_withheld"] = np.select(reasons, ["unfamiliar", "unsure"], "")
    if len(both.labelled):
        added["right"] = _who_is_right(both, rows)
    table = both.table.iloc[rows].reset_index(drop=True)
    for name in table.columns.intersection(list(added)):
        new = f"input_{name}"
        while new in table:
            new = f"input_{new}"
        table = table.rename(columns={name: new})
    return pd.concat([table, pd.DataFrame(added, dtype=object)], axis=1)


def _who_is_right(both: SideBySide, differing: Rows) -> list[str | None]:
    """For each differing row, "first", "second" or "neither", or None if it has no label."""
    first, second = (side.answers for side in both.sides)
    return [
        None
        if (label := both.labels[row]) is None
        else {first[row]: "first", second[row]: "second"}.get(label, "neither")
        for row in differing.tolist()
    ]


def _difference(pair: list[Predictions], metric: Metric, units: Array) -> Estimate:
    """The second's score minus the first's, with its interval by a paired bootstrap."""
    change = pair[1].score(metric) - pair[0].score(metric)
    if np.isnan(change):
        return Estimate()
    if len(np.unique(units)) < FEWEST_TEXTS:
        return Estimate(change)
    first, second = direction(metric) * resampled_objectives(pair, metric, units)
    return Estimate(change, *np.quantile(second - first, [0.025, 0.975]).tolist())

"""Scores for each group of rows, where a group is the rows that share a value in a column."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from textmill.arrays import Array, Rows
from textmill.config.job import Metric
from textmill.data.columns import infer_kind, parse_cells
from textmill.evaluation.intervals import Answered, Estimate, estimate
from textmill.evaluation.metrics import Predictions, direction

MOST_GROUPS = 10_000  # that are scored for one column; a thousand take about a second
SMALL_GROUP = 20  # a group with fewer rows is listed last, as its score says little


@dataclass(frozen=True, kw_only=True)
class GroupScore(Estimate):
    """One group's score on the job's metric."""

    value: str  # "" for the blank cells
    rows: int
    classes: int  # that its rows have
    accuracy: float
    answered: Answered | None

    @property
    def name(self) -> str:
        return self.value or "(blank)"


@dataclass(frozen=True)
class ColumnScores:
    """The scores of a column's groups: the weakest first, and then the small ones by size."""

    column: str
    groups: list[GroupScore]
    groups_left_out: int  # the smallest, if there are over `MOST_GROUPS`


def score_groups(
    predictions: Predictions, table: pd.DataFrame, column: str, metric: Metric, units: Array
) -> ColumnScores:
    """Score each group of a column. `table` and `units` have an entry for each prediction."""
    # Otherwise one wrong answer would halve the macro F1 of a group that has only one class.
    predictions = replace(predictions, counts_absent_classes=False)
    groups = group_rows(table, column)
    scores = [
        _score_group(value, predictions[rows], metric, units[rows])
        for value, rows in islice(groups.items(), MOST_GROUPS)
    ]
    large = [each for each in scores if each.rows >= SMALL_GROUP]
    large.sort(key=lambda each: np.inf if each.score is None else direction(metric) * each.score)
    scores[: len(large)] = large
    return ColumnScores(column, scores, len(groups) - len(scores))


def _score_group(value: str, p: Predictions, metric: Metric, units: Array) -> GroupScore:
    classes = int(p.targets.any(axis=0).sum())
    has_no_mean = not classes and metric in ("macro_f1", "macro_recall")  # no row has a label
    return GroupScore(
        **vars(Estimate() if has_no_mean else estimate(p, metric, units)),
        value=value,
        rows=len(p),
        classes=classes,
        accuracy=p.score("accuracy"),
        answered=Answered.of(p, units),
    )


def group_rows(table: pd.DataFrame, column: str) -> dict[str, Rows]:
    """The positions of the rows that have each value of a column, largest group first.

    Blank cells form the group "". If the column holds lists, a row is in the group of each item.
    """
    cells = table[column].tolist()
    if infer_kind(column, cells) == "list":
        values = [set(items) or {""} for items in parse_cells(column, cells, "list", None)]
    else:
        values = [{cell.strip()} for cell in cells]
    groups = defaultdict(list)
    for row, each in enumerate(values):
        for value in each:
            groups[value].append(row)
    ordered = sorted(groups, key=lambda value: (-len(groups[value]), value))
    return {value: np.array(groups[value]) for value in ordered}


def describe_group(column: str, value: str) -> str:
    """A group's name in a sentence: `language = 'de'`, or `language is blank`."""
    return f"{column} = {value[:60]!r}" if value else f"{column} is blank"

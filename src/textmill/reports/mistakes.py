"""Where a model and the labels disagree: the confusion matrix, and labels that look wrong."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from textmill.arrays import Array, Rows
from textmill.data.dataset import Dataset
from textmill.evaluation.metrics import Predictions
from textmill.reports.charts import HeatMap

_MOST_CLASSES = 80
_FEW_CLASSES = 6  # their matrix is read at a glance
_MOST_CONFUSIONS = 12
_MOST_SUSPECTS = 25


class Confusion(NamedTuple):
    """The rows with one label for which the model predicted one other class."""

    label: str
    predicted: str
    rows: int
    share: float  # of the rows with that label


@dataclass(frozen=True)
class Suspect:
    """A training row whose label may be wrong."""

    row: str  # as `RowInfo.name` gives it
    text: str
    labels: list[str]
    predicted: list[str]
    doubt: float  # from 0 to 1


def confusion_matrix(p: Predictions) -> tuple[HeatMap, list[Confusion]]:
    """The confusion matrix and, if it is large, a list of the commonest confusions."""
    if p.multilabel:
        return _outcomes(p), []
    size = len(p.classes)
    pairs = p.targets.argmax(axis=1) * size + p.decisions.argmax(axis=1)
    counts = np.bincount(pairs, minlength=size * size).reshape(size, size)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    right = np.eye(size, dtype=bool)
    errors = np.where(right, 0, counts)
    shown, title = _most_confused(errors.sum(axis=0) + errors.sum(axis=1))
    names, square = [p.classes[label] for label in shown], np.ix_(shown, shown)
    # The square root keeps a few mistakes visible beside a full diagonal.
    strengths = np.where(right, shares, -np.sqrt(shares))
    caption = "Rows: the label. Columns: the model's answer."
    matrix = HeatMap(title, names, names, counts[square], strengths[square], caption=caption)
    if size <= _FEW_CLASSES:
        return matrix, []
    labels, answers = np.nonzero(errors)
    commonest = np.argsort(-errors[labels, answers], kind="stable")[:_MOST_CONFUSIONS]
    return matrix, [
        Confusion(
            p.classes[label],
            p.classes[predicted],
            counts[label, predicted],
            shares[label, predicted],
        )
        for label, predicted in zip(labels[commonest], answers[commonest], strict=True)
    ]


def suspects(p: Predictions, rows: Rows, train: Dataset) -> list[Suspect]:
    """The rows whose label is most firmly contradicted by a model that never learned from them."""
    wrong = np.flatnonzero((p.targets != p.decisions).any(axis=1))
    p, rows = p[wrong], rows[wrong]
    if p.multilabel:
        doubts = (np.abs(p.targets - p.probabilities) * (p.targets != p.decisions)).max(axis=1)
    else:
        doubts = p.probabilities[p.decisions] - p.probabilities[p.targets]
    return [
        Suspect(
            train.rows.name(rows[at]),
            train.batch.texts[rows[at]],
            list(compress(p.classes, p.targets[at])),
            list(compress(p.classes, p.decisions[at])),
            float(doubts[at]),
        )
        for at in np.argsort(-doubts, kind="stable")[:_MOST_SUSPECTS]
        if doubts[at] > 0
    ]


def _outcomes(p: Predictions) -> HeatMap:
    """The multi-label form of a confusion matrix: four counts for each label."""
    rows, chosen, hits = np.array([(s.rows, s.chosen, s.hits) for s in p.per_class()]).T
    counts = np.stack([hits, rows - hits, chosen - hits, len(p) - rows - chosen + hits], axis=1)
    totals = np.stack([rows, -rows, rows - len(p), len(p) - rows], axis=1)  # errors are negative
    shown, title = _most_confused(counts[:, 1] + counts[:, 2])
    return HeatMap(
        title,
        [p.classes[label] for label in shown],
        ["True positive", "False negative", "False positive", "True negative"],
        counts[shown],
        (counts / np.where(totals, totals, 1))[shown],
        caption="Each label against the rest.",
    )


def _most_confused(errors: Array) -> tuple[Rows, str]:
    """The classes to show in the matrix, and its title."""
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES])
    part = f": the {len(shown)} most confused of {len(errors):,} classes"
    return shown, "Confusion matrix" + (part if len(shown) < len(errors) else "")

"""ROC, precision-recall and calibration curves."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Floats, Indicators
from textmill.config.job import Metric
from textmill.evaluation.metrics import Predictions
from textmill.reports.charts import COLOURS, Axis, Plot, Series
from textmill.reports.rendering import percent

_POINTS = 200
_WEAKEST = 4
_BINS = 10
_FEWEST_IN_BIN = 5
_DIAGONAL = Series("", np.array([0, 1]), np.array([0, 1]), "guide")


@dataclass(frozen=True)
class _Ranking:
    """One class against the rest, with cumulative counts at each distinct score, highest first."""

    name: str
    predictions: Predictions
    true_positives: Floats
    false_positives: Floats

    @classmethod
    def of(cls, name: str, target: Indicators, scores: Floats) -> "_Ranking":
        ranks = np.unique(-scores, return_inverse=True)[1]
        column = target[:, None]
        return cls(
            name,
            Predictions([name], column, scores[:, None], column, multilabel=True),
            np.bincount(ranks, target).cumsum(),
            np.bincount(ranks, ~target).cumsum(),
        )

    def series(self, x: Floats, y: Floats, area: Metric) -> Series:
        """The curve, reduced to points that are evenly spaced along it, which keeps its corners."""
        along = np.r_[0, np.hypot(np.diff(x), np.diff(y)).cumsum()]
        kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _POINTS)))
        return Series(self.name, x[kept], y[kept], figure=percent(self.predictions.score(area)))


def ranking_curves(p: Predictions) -> tuple[Plot, Plot]:
    """The ROC and the precision-recall plot."""
    roc, precision_recall = [], []
    for each in _rankings(p):
        recall = np.r_[0, each.true_positives / each.true_positives[-1]]
        false_rate = np.r_[0, each.false_positives / each.false_positives[-1]]
        precision = each.true_positives / (each.true_positives + each.false_positives)
        roc.append(each.series(false_rate, recall, "roc_auc"))
        precision_recall.append(
            each.series(recall, np.r_[precision[0], precision], "average_precision")
        )
    empty = "A curve needs rows in and out of a class"
    return (
        Plot(
            "ROC curve, and the area under it",
            Axis.shares("False positive rate"),
            Axis.shares("True positive rate"),
            [*roc, _DIAGONAL] if roc else [],
            empty,
        ),
        Plot(
            "Precision and recall, and average precision",
            Axis.shares("Recall"),
            Axis.shares("Precision"),
            precision_recall,
            empty,
        ),
    )


def calibration_curve(p: Predictions) -> Plot:
    """The plot of predicted probability against the share of those predictions that were right."""
    if p.multilabel:
        name, predicted, right = "All labels", p.probabilities.ravel(), p.targets.ravel()
    elif p.positive is not None:
        name = p.classes[p.positive]
        predicted, right = p.probabilities[:, p.positive], p.targets[:, p.positive]
    else:
        name, predicted, right = (
            "Predicted label",
            p.probabilities[p.decisions],
            p.targets[p.decisions],
        )
    bins = np.minimum(np.nan_to_num(predicted) * _BINS, _BINS - 1).astype(np.intp)
    rows, expected, actual = (np.bincount(bins, w) for w in (None, np.nan_to_num(predicted), right))
    shown = rows >= _FEWEST_IN_BIN
    error = f"off by {percent(np.abs(expected - actual).sum() / max(len(predicted), 1))} on average"
    curve = Series(
        name, expected[shown] / rows[shown], actual[shown] / rows[shown], "marked", error
    )
    return Plot(
        "Calibration",
        Axis.shares("Predicted probability"),
        Axis.shares("Share that were right"),
        [curve, _DIAGONAL] if shown.any() else [],
        "Too few rows to tell",
    )


def _rankings(p: Predictions) -> list[_Ranking]:
    """The classes to draw curves for.

    That is the positive class if there is one, and otherwise every class. If there are too many,
    it is those with the lowest F1, and all classes pooled.
    """
    scores = p.per_class()
    labels = [
        label
        for label, score in enumerate(scores)
        if 0 < score.rows < len(p) and p.positive in (None, label)
    ]
    pooled = []
    if len(labels) > COLOURS:
        labels = sorted(labels, key=lambda label: scores[label].f1)[:_WEAKEST]
        # Rounding leaves few distinct scores to sort, and moves the curve by less than a pixel.
        rounded = np.log(np.maximum(p.probabilities.ravel(), 1e-9)).round(2)
        pooled = [_Ranking.of("All classes", p.targets.ravel(), rounded)]
    return pooled + [
        _Ranking.of(p.classes[label], p.targets[:, label], p.probabilities[:, label])
        for label in labels
    ]

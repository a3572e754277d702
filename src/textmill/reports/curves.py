"""The curves: ROC, precision-recall, calibration, and precision against the share answered."""

from dataclasses import dataclass, replace

import numpy as np

from textmill.arrays import Floats, Indicators
from textmill.config.job import Metric
from textmill.evaluation.intervals import Answered
from textmill.evaluation.metrics import Predictions
from textmill.models.withholding import confidence
from textmill.reports.charts import COLOURS, Axis, Plot, Series
from textmill.reports.rendering import percent

_POINTS = 200
_WEAKEST = 4
_BINS = 10
_FEWEST_IN_BIN = 5
_FEWEST_ANSWERS = 10  # where the precision curve starts, as it jumps about before that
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


def answering_curve(p: Predictions, floor: float | None, answered: Answered | None) -> Plot:
    """The plot of precision against the share answered, as the least confident answers are dropped.

    It marks the job's floor, and the point at which the model works.
    """
    sureness = confidence(p.probabilities, p.decisions, p.multilabel)
    ranks = np.unique(-sureness, return_inverse=True)[1]
    answers, right = np.bincount(ranks).cumsum(), np.bincount(ranks, ~p.is_wrong).cumsum()
    usable = np.flatnonzero(answers >= _FEWEST_ANSWERS)
    title, across = "Precision against the share answered", Axis.shares("Share of rows answered")
    if len(usable) < 2:
        return Plot(title, across, Axis.shares("Precision"), [], "Too few rows to tell")
    kept = usable[np.unique(np.linspace(0, len(usable) - 1, _POINTS).astype(int))]
    series = [Series("Most confident first", answers[kept] / len(p), right[kept] / answers[kept])]
    if answered and answered.precision is not None:
        x, y = np.array([answered.share]), np.array([answered.precision])
        figure = f"{percent(answered.precision)} on {percent(answered.share)}"
        series.append(Series("The model's threshold", x, y, "dots", figure))
    if floor is not None:
        ends = np.array([0, 1]), np.full(2, floor)
        series.append(Series("The job's floor", *ends, "guide", percent(floor)))
    up = Axis.around("Precision", np.concatenate([[0.95, 1], *(each.y for each in series)]))
    return Plot(title, across, replace(up, format="{:.0%}".format), series)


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

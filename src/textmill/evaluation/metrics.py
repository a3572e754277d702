"""The metrics, as scikit-learn defines them.

Each is built once for a set of predictions and then called with row weights, so that a bootstrap
resample costs a few sums and no sort.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from textmill.arrays import Array, Floats, Indicators, Rows
from textmill.config.job import Metric

Measure = Callable[[Floats], float]


@dataclass(frozen=True)
class Predictions:
    """A model's predictions for labelled rows. All three arrays are rows x classes."""

    classes: list[str]
    targets: Indicators
    probabilities: Floats
    decisions: Indicators
    multilabel: bool
    positive: int | None = None  # the class that a binary job's curves are about
    # Whether macro F1 counts a class that is predicted but that no row has, as in scikit-learn.
    # One stray answer can then move the score by whole points, so the gate turns this off.
    counts_absent_classes: bool = True
    # For each row, whether the model withholds its answer. None if it never does. `decisions` has
    # a label for those rows too, and every metric counts them.
    withheld: Array | None = None

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: Rows) -> "Predictions":
        return replace(
            self,
            targets=self.targets[rows],
            probabilities=self.probabilities[rows],
            decisions=self.decisions[rows],
            withheld=None if self.withheld is None else self.withheld[rows],
        )

    @property
    def answered(self) -> Array:
        """For each row, whether the model gives its answer."""
        return np.ones(len(self), bool) if self.withheld is None else ~self.withheld

    @property
    def is_wrong(self) -> Array:
        """For each row, whether the labels chosen differ at all from the right ones."""
        return np.asarray((self.targets != self.decisions).any(axis=1))

    def measure(self, metric: Metric) -> Measure:
        """A function from a weight for each row to the metric's value."""
        return METRICS[metric](self)

    def score(self, metric: Metric) -> float:
        """The metric's value. It is NaN if there are no rows, or too few classes for a curve."""
        return self.measure(metric)(np.ones(len(self))) if len(self) else float("nan")

    def objective(self, metric: Metric) -> float:
        """The score, signed so that higher is better."""
        return direction(metric) * self.score(metric)

    def per_class(self) -> list["ClassScore"]:
        hits, chosen = (self.targets & self.decisions).sum(axis=0), self.decisions.sum(axis=0)
        return [
            ClassScore(label, int(rows), int(chosen[index]), int(hits[index]))
            for index, (label, rows) in enumerate(
                zip(self.classes, self.targets.sum(axis=0), strict=True)
            )
        ]


@dataclass(frozen=True)
class ClassScore:
    """The counts behind one class's precision and recall."""

    label: str
    rows: int  # that have the class
    chosen: int  # rows for which the model predicted it
    hits: int  # rows that are both

    @property
    def precision(self) -> float:
        return self.hits / max(self.chosen, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.rows, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.rows + self.chosen, 1)


def direction(metric: Metric) -> int:
    """1 if a higher value of the metric is better, and -1 if a lower one is."""
    return -1 if metric == "log_loss" else 1


def format_score(metric: str, score: float | None) -> str:
    if score is None or np.isnan(score):
        return "n/a"
    return f"{score:.4f}" if metric == "log_loss" else f"{score:.1%}"


def describe_score(metric: str, score: float | None, rows: int, cross_validated: bool) -> str:
    """A version's score with the rows that it rests on: `accuracy 91.0% on 400 held-out rows`."""
    if not rows:
        return "no score, as there are no labelled rows to test it on"
    where = f"in cross-validation on {rows:,}" if cross_validated else f"on {rows:,} held-out"
    return f"{metric} {format_score(metric, score)} {where} row{'s' * (rows > 1)}"


def _row_mean(values: Floats) -> Measure:
    return lambda weights: float(weights @ values / weights.sum())


def _accuracy(p: Predictions) -> Measure:
    return _row_mean((~p.is_wrong).astype(float))


def row_losses(p: Predictions) -> Floats:
    """Each row's log loss."""
    if p.multilabel:
        likelihoods = np.where(p.targets, p.probabilities, 1 - p.probabilities)
    else:
        likelihoods = p.probabilities[p.targets][:, None]
    return np.asarray(-np.log(np.maximum(likelihoods, 1e-15)).mean(axis=1))


def _class_mean(p: Predictions, *, count_chosen: bool) -> Measure:
    """Macro F1 with `count_chosen`, and macro recall without it."""
    rows, hits = csr_array(p.targets).T, csr_array(p.targets & p.decisions).T
    chosen = csr_array(p.decisions).T if count_chosen else rows

    def measure(weights: Floats) -> float:
        sizes = rows @ weights
        totals = (sizes + chosen @ weights) / 2
        present = (totals if p.counts_absent_classes else sizes) > 0
        return float(np.mean((hits @ weights)[present] / totals[present])) if present.any() else 0.0

    return measure


def _ranking(p: Predictions, *, area: Callable[[Array, Array], float]) -> Measure:
    """The area under a curve, for the positive class or else averaged over the classes."""
    labels = range(len(p.classes)) if p.positive is None else [p.positive]
    ranked = [
        (np.unique(-p.probabilities[:, label], return_inverse=True)[1], p.targets[:, label])
        for label in labels
    ]

    def measure(weights: Floats) -> float:
        areas = []
        for ranks, target in ranked:
            right, wrong = (
                np.bincount(ranks, weights * target),
                np.bincount(ranks, weights * ~target),
            )
            if right.any() and wrong.any():
                areas.append(area(right, wrong))
        return float(np.mean(areas)) if areas else float("nan")

    return measure


def _roc_area(right: Floats, wrong: Floats) -> float:
    """ROC AUC, from the weights of the positive and negative rows at each score, highest first."""
    return float((wrong * (right.cumsum() - right / 2)).sum() / (right.sum() * wrong.sum()))


def _precision_recall_area(right: Floats, wrong: Floats) -> float:
    precision = right.cumsum() / np.maximum((right + wrong).cumsum(), 1e-12)
    return float((right * precision).sum() / right.sum())


METRICS: dict[Metric, Callable[[Predictions], Measure]] = {
    "macro_f1": partial(_class_mean, count_chosen=True),
    "accuracy": _accuracy,
    "macro_recall": partial(_class_mean, count_chosen=False),
    "roc_auc": partial(_ranking, area=_roc_area),
    "average_precision": partial(_ranking, area=_precision_recall_area),
    "log_loss": lambda p: _row_mean(row_losses(p)),
}

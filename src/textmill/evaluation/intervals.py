"""95% intervals for one model's score, computed by formula.

The bootstrap is too slow for thousands of groups. It also gives an interval of zero width for a
small group in which every answer is right.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import stdtrit

from textmill.arrays import Array
from textmill.config.job import Metric
from textmill.evaluation.metrics import Predictions, format_score, row_losses

_Z = 1.96


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval. Each is None if the rows cannot give it."""

    score: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of_share(cls, share: float, rows: float) -> "Estimate":
        """A share of independent rows, with Wilson's interval."""
        if not rows or math.isnan(share):
            return cls()
        middle = share * rows + _Z**2 / 2
        spread = _Z * math.sqrt(max(rows * share * (1 - share), 0) + _Z**2 / 4)
        low, high = (middle - spread) / (rows + _Z**2), (middle + spread) / (rows + _Z**2)
        return cls(share, min(max(low, 0.0), share), max(min(high, 1.0), share))

    def interval(self, metric: str) -> str:
        """The interval as text: `81.0% to 86.2%`."""
        if self.low is None:
            return "n/a"
        return f"{format_score(metric, self.low)} to {format_score(metric, self.high)}"


@dataclass(frozen=True)
class Answered:
    """The rows that a model answers, and its precision: the share of them that are wholly right."""

    rows: int
    share: float  # of all the rows
    precision: float | None  # None if no row is answered
    low: float | None  # the precision's 95% interval
    high: float | None

    @classmethod
    def of(cls, p: Predictions, units: Array | None = None) -> "Answered | None":
        """None if the model never withholds, or there are no rows. `units` is as in `estimate`."""
        if p.withheld is None or not len(p):
            return None
        right = ~p.is_wrong[p.answered]
        independent = len(right) if units is None else len(np.unique(units[p.answered]))
        precision = Estimate.of_share(int(right.sum()) / max(len(right), 1), independent)
        return cls(len(right), len(right) / len(p), *astuple(precision))

    def describe_precision(self) -> str:
        """The precision and its interval as text: `95.2% (93.9% to 96.3%)`."""
        if self.precision is None:
            return "n/a"
        return f"{self.precision:.1%} ({self.low:.1%} to {self.high:.1%})"

    def __str__(self) -> str:
        if not self.rows:
            return "It answers none of the rows."
        precision = self.describe_precision()
        return f"It answers {self.share:.1%} of the rows, with a precision of {precision}."


def estimate(predictions: Predictions, metric: Metric, units: Array) -> Estimate:
    """The score and its interval. Rows with the same value in `units` count as one row."""
    score, independent = predictions.score(metric), len(np.unique(units))
    if math.isnan(score):
        return Estimate()
    if metric != "log_loss":
        rows = _effective_rows(predictions, metric, score) * independent / len(units)
        return Estimate.of_share(score, rows)
    if independent < 2:
        return Estimate(score)
    # Losses are skewed, so this is Student's interval for the logarithm of their mean.
    error = row_losses(predictions).std(ddof=1) / math.sqrt(independent) / max(score, 1e-15)
    factor = math.exp(stdtrit(independent - 1, 0.975) * error)
    return Estimate(score, score / factor, score * factor)


def _effective_rows(p: Predictions, metric: Metric, score: float) -> float:
    """The effective sample size: the rows at which a proportion varies as much as this metric."""
    if metric == "accuracy":
        return len(p)
    sizes, hits = p.targets.sum(axis=0), (p.targets & p.decisions).sum(axis=0)
    counted = sizes > 0
    if metric in ("roc_auc", "average_precision"):
        counted &= sizes < len(p)
        if p.positive is not None:
            counted &= np.arange(len(sizes)) == p.positive
    sizes, hits = sizes[counted], hits[counted]
    if not len(sizes):
        return 0
    if metric == "roc_auc":  # exact for two equal classes at chance, and cautious for a good model
        sizes = 1.5 * np.minimum(sizes, len(p) - sizes)
    # A mean over classes varies most with its smallest classes, and more if those are the hardest.
    rows = min(len(p), len(sizes) ** 2 / (1 / sizes).sum())
    if metric in ("macro_f1", "macro_recall"):
        variance = (hits * (sizes - hits) / sizes.astype(float) ** 3).sum() / len(sizes) ** 2
        rows = min(rows, score * (1 - score) / variance) if variance else rows
    return float(rows)

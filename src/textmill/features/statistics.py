"""How much each feature column says about the labels."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Array, Floats, Indicators, Matrix
from textmill.system.compiled import compiled

_TINY = 1e-12


@dataclass(frozen=True)
class ClassSums:
    """Each column's sum within each class, and over all rows."""

    by_class: Floats  # features x classes
    overall: Floats  # features x 1
    class_sizes: Floats
    rows: int

    @classmethod
    def of(cls, features: Matrix, targets: Indicators, power: int = 1) -> "ClassSums":
        """With `power` 0, counts of the rows that hold each feature; with 2, sums of squares."""
        sums = np.zeros((features.shape[1], targets.shape[1] + 1))
        _add_rows(features.data, features.indices, features.indptr, targets, power, sums)
        return cls(sums[:, :-1], sums[:, -1:], targets.sum(axis=0, dtype=float), len(targets))

    @property
    def outside_class(self) -> Floats:
        return self.overall - self.by_class


def chi2(features: Matrix, targets: Indicators, multilabel: bool) -> Floats:
    """Pearson's chi² of each column. With several labels, the sum of its chi² against each."""
    sums = ClassSums.of(features, targets)
    shares = np.clip(sums.class_sizes / sums.rows, _TINY, 1 - _TINY)
    expected = np.maximum(np.abs(sums.overall), _TINY) * shares
    terms = (sums.by_class - expected) ** 2 / expected
    return np.asarray((terms / (1 - shares) if multilabel else terms).sum(axis=1))


def anova_f(features: Matrix, targets: Indicators, multilabel: bool) -> Floats:
    """The one-way ANOVA F of each column. With several labels, the sum of its F against each."""
    sums, rows = ClassSums.of(features, targets), len(targets)
    correction = sums.overall**2 / rows
    total = ClassSums.of(features, targets, power=2).overall - correction
    between = sums.by_class**2 / np.maximum(sums.class_sizes, 1)
    if multilabel:
        groups = 2
        between += sums.outside_class**2 / np.maximum(rows - sums.class_sizes, 1) - correction
    else:
        groups = max(2, int(np.count_nonzero(sums.class_sizes)))
        between = between.sum(axis=1, keepdims=True) - correction
    within = np.maximum(total - between, _TINY) / max(1, rows - groups)
    return np.asarray((between / (groups - 1) / within).sum(axis=1))


def naive_bayes_ratios(features: Matrix, targets: Indicators) -> Floats:
    """Each column's largest log ratio between a class and the rest (Wang and Manning, 2012)."""
    sums = ClassSums.of(features, targets, power=0)
    shares = np.clip(sums.class_sizes / sums.rows, _TINY, 1 - _TINY)
    # Smoothing in proportion to the class stops a rare term from favouring every rare class.
    inside = (sums.by_class + 2 * shares) / shares
    outside = (sums.outside_class + 2 * (1 - shares)) / (1 - shares)
    return np.asarray(np.abs(np.log(inside / outside)).max(axis=1))


SELECTORS = {"chi2": chi2, "anova": anova_f}


@compiled
def _add_rows(
    values: Array, columns: Array, bounds: Array, targets: Indicators, power: int, sums: Array
) -> None:
    for row in range(len(targets)):
        classes = np.flatnonzero(targets[row])
        for entry in range(bounds[row], bounds[row + 1]):
            value = values[entry]
            value = value if power == 1 else value * value if power == 2 else np.float32(1)
            sums[columns[entry], -1] += value
            for label in classes:
                sums[columns[entry], label] += value

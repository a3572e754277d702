"""Gaussian naive Bayes on sparse features, which scikit-learn's would have to make dense."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Floats, Matrix
from textmill.features.reduction import side_by_side
from textmill.features.statistics import ClassSums
from textmill.models.base import Family, Head, Parameter, Positive, Problem


@dataclass(frozen=True, eq=False)
class Quadratic(Head, kind="quadratic"):
    """Gaussian log densities, written as a quadratic so that zero features cost nothing."""

    squares: Floats
    weights: Floats
    intercepts: Floats
    multilabel: bool

    def scores(self, features: list[Matrix]) -> Floats:
        # A word that a class never had lowers its log density by millions, which no temperature
        # could calibrate. So the scores are squashed, which keeps their order.
        densities = self.log_densities(features)
        best = 0 if self.multilabel else densities.max(axis=1, keepdims=True)
        return np.asarray(np.arcsinh(densities - best))

    def log_densities(self, features: list[Matrix]) -> Floats:
        matrix = side_by_side(features).astype(np.float64)
        scores = matrix.multiply(matrix) @ self.squares + matrix @ self.weights + self.intercepts
        return np.asarray(scores)


def _fit(problem: Problem, *, smoothing: float) -> Quadratic:
    sums = ClassSums.of(problem.features, problem.targets)
    squares = ClassSums.of(problem.features, problem.targets, power=2)
    variances = squares.overall / sums.rows - (sums.overall / sums.rows) ** 2
    floor = smoothing * (variances.max(initial=0) or 1.0)

    def density(total: Floats, total_of_squares: Floats, sizes: Floats) -> list[Floats]:
        mean = total / np.maximum(sizes, 1)
        variance = np.maximum(total_of_squares / np.maximum(sizes, 1) - mean**2, 0) + floor
        constant = -0.5 * (np.log(2 * np.pi * variance) + mean**2 / variance).sum(axis=0)
        return [-0.5 / variance, mean / variance, constant + np.log(np.maximum(sizes, 0.5))]

    terms = density(sums.by_class, squares.by_class, sums.class_sizes)
    if problem.multilabel:
        rest = density(sums.outside_class, squares.outside_class, sums.rows - sums.class_sizes)
        terms = [inside - outside for inside, outside in zip(terms, rest, strict=True)]
    return Quadratic(
        terms[0], terms[1], terms[2] + np.log(problem.class_weights), problem.multilabel
    )


GAUSSIAN_NB = Family(_fit, {"smoothing": Parameter(Positive, 1e-9, (1e-9, 0.1))})

"""The linear head, which most families fit, and the SVM and logistic regression families."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from textmill.arrays import Floats, Matrix
from textmill.models.base import Family, Head, Parameter, Positive, Problem
from textmill.models.solver import add_product, solve


@dataclass(frozen=True, eq=False)
class Linear(Head, kind="linear"):
    """Scores are `features @ weights + intercepts`."""

    weights: Floats  # features x classes
    intercepts: Floats

    def scores(self, features: list[Matrix]) -> Floats:
        scores, first = np.tile(self.intercepts, (features[0].shape[0], 1)), 0
        for block in features:
            weights = self.weights[first : first + block.shape[1]]
            if isinstance(block, np.ndarray):
                scores += block @ weights
            else:
                add_product(block.data, block.indices, block.indptr, weights, scores)
            first += block.shape[1]
        return scores


def _fit(problem: Problem, *, C: float, logistic: bool) -> Linear:  # noqa: N803
    targets, positive = problem.targets, problem.class_weights
    costs = np.stack([np.ones_like(positive), positive])
    binary = targets.shape[1] == 2 and not problem.multilabel
    if binary:  # the two classes' problems mirror each other
        targets, costs = targets[:, 1:], positive.reshape(2, 1)
    weights, intercepts = solve(
        problem.features,
        targets,
        C * costs,
        logistic=logistic,
        seed=problem.seed,
        row_weights=problem.row_weights,
    )
    if binary:
        mirror = np.array([-0.5, 0.5], np.float32)
        weights, intercepts = weights * mirror, intercepts * mirror
    return Linear(weights, intercepts)


SVM = Family(
    partial(_fit, logistic=False), {"C": Parameter(Positive, 0.2, (0.01, 3.0))}, linear=True
)
LOGISTIC = Family(
    partial(_fit, logistic=True), {"C": Parameter(Positive, 3.0, (0.2, 50.0))}, linear=True
)

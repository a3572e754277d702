"""Families whose linear weights come from scikit-learn, and the majority baseline."""

from collections.abc import Callable

import numpy as np

from textmill.arrays import Array, Floats
from textmill.models.base import Family, Parameter, Positive, Problem
from textmill.models.linear import Linear

# From each row's class and weight, and the number of classes, to weights and intercepts.
_Fit = Callable[[Array, Floats, int], tuple[Floats, Floats]]


def _linear(problem: Problem, fit: _Fit) -> Linear:
    """A linear head from one call of `fit` or, with several labels, one call for each."""
    if problem.multilabel:
        fits = [
            fit(column.astype(int), np.where(column, weight, 1.0) * problem.row_weights, 2)
            for column, weight in zip(problem.targets.T, problem.class_weights, strict=True)
        ]
        weights = np.stack([each[1] - each[0] for each, _ in fits])
        intercepts = np.array([each[1] - each[0] for _, each in fits])
    else:
        labels = problem.targets.argmax(axis=1)
        row_weights = problem.class_weights[labels] * problem.row_weights
        weights, intercepts = fit(labels, row_weights, problem.targets.shape[1])
    return Linear(np.ascontiguousarray(weights.T, np.float32), intercepts.astype(np.float32))


def _fit_multinomial(problem: Problem, *, alpha: float) -> Linear:
    from sklearn.naive_bayes import MultinomialNB

    def fit(labels: Array, row_weights: Floats, classes: int) -> tuple[Floats, Floats]:
        sizes = np.bincount(labels, row_weights, classes) + 0.5  # a fold may lack a tiny class
        model = MultinomialNB(alpha=alpha, class_prior=sizes / sizes.sum())
        model.partial_fit(problem.features, labels, np.arange(classes), row_weights)
        # Centring changes no probability, and keeps long texts' scores within float32's precision.
        return model.feature_log_prob_ - model.feature_log_prob_.mean(0), model.class_log_prior_

    return _linear(problem, fit)


def _fit_passive_aggressive(problem: Problem, *, C: float) -> Linear:  # noqa: N803
    from sklearn.linear_model import SGDClassifier

    def fit(labels: Array, row_weights: Floats, classes: int) -> tuple[Floats, Floats]:
        weights, intercepts = np.zeros((classes, problem.features.shape[1])), np.full(classes, -1.0)
        present = np.unique(labels)
        if len(present) == 1:
            intercepts[present] = 1
            return weights, intercepts
        model = SGDClassifier(
            penalty=None, learning_rate="pa1", eta0=C, average=True, random_state=problem.seed
        ).fit(problem.features, labels, sample_weight=row_weights)
        mirror = np.array([-1, 1]) if len(present) == 2 else np.ones(1)
        weights[present] = model.coef_ * mirror[:, None]
        intercepts[present] = model.intercept_ * mirror
        return weights, intercepts

    return _linear(problem, fit)


def _fit_majority(problem: Problem) -> Linear:
    def fit(labels: Array, _: Floats, classes: int) -> tuple[Floats, Floats]:
        sizes = np.bincount(labels, minlength=classes) + 0.5
        return np.zeros((classes, problem.features.shape[1])), np.log(sizes / sizes.sum())

    return _linear(problem, fit)


MULTINOMIAL_NB = Family(
    _fit_multinomial,
    {"alpha": Parameter(Positive, 1.0, (0.005, 2.0))},
    linear=True,
    non_negative=True,
)
PASSIVE_AGGRESSIVE = Family(
    _fit_passive_aggressive, {"C": Parameter(Positive, 1.0, (0.001, 2.0))}, linear=True
)
MAJORITY = Family(_fit_majority)

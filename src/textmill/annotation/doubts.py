"""Finds labels that look wrong.

Each row is scored by a model that did not learn it. The labels are then modelled as a mixture: most
follow that model's probabilities, and an unknown share were changed at random. Fitting the mixture
gives each label its chance of being one of the changed ones.

A multi-label row is doubted if the model is nearly sure that a class of it is wrong or missing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from textmill.annotation.classifier import fit_logistic
from textmill.annotation.features import Features
from textmill.arrays import Array, Floats, Indicators, Rows
from textmill.models.calibration import Calibration

_FOLDS = 5
_ROUNDS = 2  # the second does not learn from the rows that the first found to be changed
# A row is also doubted if another class is this likely. People mix up similar classes more often
# than random changes would, so the mixture misses some of those mistakes.
_SURE = 0.9
# A class that a multi-label row has is doubted below this. Most classes are rare, so it is low.
_UNLIKELY = 0.01
_MOST_CELLS = 500_000  # rows x classes that the mixture is fitted on; it has only two parameters


@dataclass(frozen=True)
class Doubts:
    """The rows whose labels look wrong, the most doubtful first."""

    rows: Rows
    probabilities: Floats  # for every row, doubted or not, from a model that did not learn it


def find_doubts(features: Features, targets: Indicators, units: Array, multilabel: bool) -> Doubts:
    """The rows whose labels look wrong. Rows with equal `units` (hashes) stay in one fold."""
    folds, is_trusted = units % _FOLDS, np.ones(len(targets), bool)
    if multilabel:
        scores = _out_of_fold(features, targets, folds, is_trusted)
        probabilities = Calibration.fit(scores, targets, multilabel).probabilities(scores)
        doubt = np.abs(probabilities - targets).max(axis=1)
        disputed = np.where(targets, probabilities < _UNLIKELY, probabilities > _SURE)
        is_doubted = disputed.any(axis=1)
    else:
        for _ in range(_ROUNDS):
            scores = _out_of_fold(features, targets, folds, is_trusted)
            probabilities, doubt = _fit_mixture(scores, targets)
            is_trusted = doubt < 0.5
        is_doubted = ~is_trusted | ((probabilities * ~targets).max(axis=1) > _SURE)
    doubted = np.flatnonzero(is_doubted)
    return Doubts(doubted[np.argsort(-doubt[doubted], kind="stable")], probabilities)


def _out_of_fold(
    features: Features, targets: Indicators, folds: Array, is_trusted: Array
) -> Floats:
    scores = np.zeros(targets.shape, np.float32)
    for fold in np.unique(folds):
        train, held = np.flatnonzero((folds != fold) & is_trusted), np.flatnonzero(folds == fold)
        scores[held] = fit_logistic(features[train], targets[train]).scores(features[held].blocks)
    return scores


def _fit_mixture(scores: Floats, targets: Indicators) -> tuple[Floats, Floats]:
    """The probability of each true class, and the chance that each label was changed."""
    others = max(scores.shape[1] - 1, 1)

    def mixture(parameters: Floats, rows: Rows | slice) -> tuple[Floats, Floats, Floats]:
        slope, share = np.exp(parameters[0]), expit(parameters[1])
        probabilities = softmax(slope * scores[rows].astype(float), axis=1)
        given = probabilities[targets[rows]]
        return probabilities, (1 - share) * given, share * (1 - given) / others

    def loss(parameters: Floats) -> float:
        _, kept, changed = mixture(parameters, sample)
        return -float(np.log(kept + changed).mean())

    sample = np.random.default_rng(0).permutation(len(scores))[: _MOST_CELLS // (others + 1)]
    best = minimize(loss, [0.0, -2.0], bounds=[(-3, 2), (-8, 0)]).x
    probabilities, kept, changed = mixture(best, slice(None))
    return probabilities, changed / (kept + changed)

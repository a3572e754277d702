"""Calibration, which turns raw scores into probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textmill.arrays import Array, Floats, Indicators
from textmill.parts import Part

# Labels with fewer validation rows share one calibration and one threshold. Their own would fit
# noise, and would silence a label that only selected rows have.
RARE_LABEL = 15
_MOST_CELLS = 500_000  # rows x classes; a few slopes and intercepts need no more
_SHRINKAGE = 10.0  # a class's own intercept is expected to lie within 1 / sqrt(this) of zero
_SLOPE_SHRINKAGE = 6.0  # likewise for the slope of standardised scores, around its usual value


@dataclass(frozen=True, eq=False)
class Calibration(Part, kind="calibration"):
    """A softmax with a temperature and intercepts; with several labels, a sigmoid for each."""

    slopes: Floats
    intercepts: Floats
    multilabel: bool

    @classmethod
    def fit(
        cls, scores: Floats, targets: Indicators, multilabel: bool, sizes: Array | None = None
    ) -> "Calibration":
        """Fit to out-of-fold scores, since a model is overconfident on its own training rows."""
        if not multilabel:
            return cls(*fit_likelihood([scores], targets, multilabel, sizes), multilabel)
        sizes = targets.sum(axis=0)
        slopes, intercepts = np.empty((2, len(sizes)))
        for label in np.flatnonzero(sizes >= RARE_LABEL):
            slopes[[label]], intercepts[[label]] = _fit_together(scores, targets, [label])
        if (is_rare := sizes < RARE_LABEL).any():
            pooled = is_rare if sizes[is_rare].sum() >= RARE_LABEL else slice(None)
            slopes[is_rare], intercepts[is_rare] = _fit_together(scores, targets, pooled)
        return cls(slopes, intercepts, multilabel)

    @classmethod
    def none(cls, classes: int, multilabel: bool) -> "Calibration":
        """The calibration for scores that are log-odds already."""
        return cls(np.ones(1), np.zeros(classes), multilabel)

    def logits(self, scores: Floats) -> Floats:
        return np.asarray(scores * self.slopes + self.intercepts)

    def probabilities(self, scores: Floats) -> Floats:
        logits = self.logits(scores)
        return np.exp(logits - _normaliser(logits, self.multilabel))


def _fit_together(scores: Floats, targets: Indicators, labels: Any) -> tuple[Floats, Floats]:
    """One slope and one intercept for these labels of a multi-label model."""
    return fit_likelihood(
        [scores[:, labels].reshape(-1, 1)], targets[:, labels].reshape(-1, 1), True
    )


def fit_likelihood(
    members: list[Floats], targets: Indicators, multilabel: bool, sizes: Array | None = None
) -> tuple[Floats, Floats]:
    """The slope for each model's scores, and the intercept for each class, that fit best.

    Slopes are positive, so the order of scores is kept. `sizes` counts each class in all the
    training rows, which is more exact than counting `targets`.
    """
    from scipy.optimize import minimize

    size = max(2_000, _MOST_CELLS // targets.shape[1])
    sample = np.random.default_rng(0).permutation(len(targets))[:size]
    # Classes x rows: sums across a few classes are several times faster this way round.
    scores = np.stack([member[sample].T for member in members]).astype(np.float64, order="C")
    centres = scores.mean(axis=2 if multilabel else 1, keepdims=True)
    scores -= centres
    spreads = np.maximum(np.abs(scores).mean(axis=(1, 2)), 1e-6)
    scores = (scores / spreads[:, None, None]).reshape(len(members), -1)
    truth = np.ascontiguousarray(targets[sample].T)
    classes, rows = truth.shape
    smoothing = 1 / (rows + 2)  # as Platt did, so that a few rows cannot give certainty
    smoothed = truth * (1 - smoothing) + smoothing / (2 if multilabel else classes)
    # Nothing is known of a class that no row has, so it is left as scored.
    free = truth.any(axis=1) | multilabel
    shrinkage = 0.01 if multilabel else _SHRINKAGE
    # An intercept is `prior_weight` x its class's log size, plus a term of its own. The first part
    # undoes most of the bias, such as that of class weights. The second is shrunk, or it overfits.
    log_sizes = np.log1p(targets.sum(axis=0) if sizes is None else sizes)
    log_sizes = (log_sizes - log_sizes[free].mean()) * free * (not multilabel)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, own, prior_weight = np.split(parameters, [len(members), -1])
        logits = (slopes @ scores).reshape(classes, rows) + (own + prior_weight * log_sizes)[
            :, None
        ]
        normaliser = _normaliser(logits.T, multilabel).T
        errors = np.exp(logits - normaliser) - smoothed
        value = normaliser.sum() - np.vdot(smoothed, logits) + shrinkage * own @ own / 2
        by_class = errors.sum(axis=1)
        by_own = (by_class + shrinkage * own) * free
        return value / rows, np.r_[scores @ errors.ravel(), by_own, log_sizes @ by_class] / rows

    start = np.r_[np.full(len(members), 1 / len(members)), np.zeros(classes + 1)]
    bounds = [(1e-6, None)] * len(members) + [(None, None)] * (classes + 1)
    options = {"ftol": 1e-6, "maxiter": 60}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    slopes, intercepts = (
        best[: len(members)] / spreads,
        best[len(members) : -1] + best[-1] * log_sizes,
    )
    return slopes, intercepts - slopes @ centres[:, :, 0] if multilabel else intercepts


def fit_with_prior(
    members: Floats, targets: Indicators, multilabel: bool, expected: Floats
) -> tuple[Floats, Floats]:
    """As `fit_likelihood`, but safe on few rows or none: slopes are shrunk towards `expected`.

    `members` is models x rows x classes.
    """
    from scipy.optimize import minimize

    count, free = len(members), targets.sum(axis=0) > 0

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slopes, own = parameters[:count], parameters[count:]
        logits = np.tensordot(slopes, members, 1) + own
        normaliser = _normaliser(logits, multilabel)
        errors = np.exp(logits - normaliser) - targets
        pulls = np.r_[_SLOPE_SHRINKAGE * (slopes - expected), _SHRINKAGE * own]
        value = normaliser.sum() - logits[targets].sum() + pulls @ (parameters - start) / 2
        return value, np.r_[np.tensordot(members, errors), errors.sum(axis=0)] + pulls

    start = np.r_[expected, np.zeros(len(free))]
    bounds = [*[(0, None)] * count, *((None, None) if is_free else (0, 0) for is_free in free)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[:count], best[count:]


def _normaliser(logits: Floats, multilabel: bool) -> Floats:
    """What to subtract from logits (rows x classes) to get log probabilities."""
    if multilabel:
        return np.asarray(np.logaddexp(0, logits))
    highest = logits.max(axis=1, keepdims=True)
    return np.asarray(highest + np.log(np.exp(logits - highest).sum(axis=1, keepdims=True)))

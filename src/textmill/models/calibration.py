"""From raw scores to probabilities."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Floats, Indicators
from textmill.parts import Part

_MOST_CELLS = 1_500_000  # rows x classes; a slope and some intercepts need no more


@dataclass(frozen=True, eq=False)
class Calibration(Part, kind="calibration"):
    """A softmax with a temperature and intercepts; with several labels, a sigmoid for each."""

    slopes: Floats
    intercepts: Floats
    multilabel: bool

    @classmethod
    def fit(cls, scores: Floats, targets: Indicators, multilabel: bool) -> "Calibration":
        """`scores` must be out of fold: a model is overconfident on its own training rows."""
        if not multilabel:
            slope, intercepts = _fit_softmax(scores, targets)
            return cls(np.full(len(intercepts), slope), intercepts, multilabel)
        fits = [
            _fit_softmax(np.outer(score, [-0.5, 0.5]), np.stack([~target, target], axis=1))
            for score, target in zip(scores.T, targets.T, strict=True)
        ]
        slopes = np.array([slope for slope, _ in fits])
        return cls(slopes, np.array([pair[1] - pair[0] for _, pair in fits]), multilabel)

    def logits(self, scores: Floats) -> Floats:
        return np.asarray(scores * self.slopes + self.intercepts)

    def probabilities(self, scores: Floats) -> Floats:
        logits = self.logits(scores)
        if self.multilabel:
            return np.asarray(np.exp(-np.logaddexp(0, -logits)))
        return np.exp(_log_softmax(logits))


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _fit_softmax(scores: Floats, targets: Indicators) -> tuple[float, Floats]:
    from scipy.optimize import minimize

    if scores.size > _MOST_CELLS:
        size = max(2_000, _MOST_CELLS // scores.shape[1])
        sample = np.random.default_rng(0).permutation(len(scores))[:size]
        scores, targets = scores[sample], targets[sample]
    rows, classes = scores.shape
    # Column order makes the sums across a few classes several times faster.
    centred = np.asfortranarray(scores - scores.mean(axis=1, keepdims=True), np.float64)
    spread = float(np.abs(centred).mean()) or 1.0
    centred /= spread
    doubt = 1 / (rows + 2)  # Platt's: perfect scores on few rows must not give certainty
    wanted = np.asfortranarray(targets * (1 - doubt) + doubt / classes)
    seen = targets.any(axis=0)  # nothing is known of the others, so they are left as scored

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slope, intercepts = parameters[0], parameters[1:]
        log_probabilities = _log_softmax(slope * centred + intercepts)
        errors = np.exp(log_probabilities) - wanted
        value = intercepts @ intercepts / 2 - (wanted * log_probabilities).sum()
        gradient = np.r_[(errors * centred).sum(), (errors.sum(axis=0) + intercepts) * seen]
        return value / rows, gradient / rows

    bounds = [(1e-6, None)] + [(None, None)] * classes  # never turn the ranking upside down
    options = {"ftol": 1e-5, "maxiter": 40}
    start = np.r_[1.0, np.zeros(classes)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return float(best[0] / spread), best[1:]

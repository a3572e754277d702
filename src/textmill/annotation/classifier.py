"""The quick model behind suggestions and doubts. It is linear, and has nothing to tune."""

from collections.abc import Mapping

import numpy as np

from textmill.annotation.features import Features
from textmill.arrays import Floats, Indicators
from textmill.features.reduction import side_by_side
from textmill.models.linear import Linear
from textmill.models.solver import solve
from textmill.training import few_shot

_VECTOR_WEIGHT = 3.0  # relative to the n-grams
_C_WITH_VECTORS, _C_WITHOUT = 2.0, 10.0
_TOLERANCE = 0.1  # the solver is twice as fast as with training's tolerance, and no less accurate
_LDA_SLOPE = 0.45  # LDA's scores x this x log(number of classes) are log-odds


def fit_logistic(features: Features, targets: Indicators) -> Linear:
    """Logistic regression for each class against the rest. It scores `Features.blocks`."""
    blocks, cost = [features.ngrams], _C_WITHOUT
    if features.vectors is not None:
        blocks, cost = [features.ngrams, _VECTOR_WEIGHT * features.vectors], _C_WITH_VECTORS
    costs = np.full((2, targets.shape[1]), cost)
    weights, intercepts = solve(
        side_by_side(blocks), targets, costs, logistic=True, seed=0, tolerance=_TOLERANCE
    )
    weights[features.ngrams.shape[1] :] *= _VECTOR_WEIGHT  # so that scoring need not scale
    return Linear(weights, intercepts)


def blend_with_lda(
    logistic: Linear, vectors: Floats, targets: Indicators, names: Floats, pool: Floats
) -> Linear:
    """The mean of `logistic` and an LDA, which is much better while classes have few examples."""
    examples = few_shot.with_names(
        few_shot.Examples(vectors, targets, np.ones(len(vectors))), names
    )
    lda = few_shot.standardised(few_shot.fit_lda(examples), pool)
    slope, weights = _LDA_SLOPE * float(np.log(len(names))), logistic.weights / 2
    weights[-len(lda.weights) :] += slope / 2 * lda.weights
    return Linear(weights, (logistic.intercepts + slope * lda.intercepts) / 2)


def decisions(scores: Floats, multilabel: bool) -> Indicators:
    """The classes that the scores give each row."""
    if multilabel:
        return scores > 0
    return np.asarray(np.arange(scores.shape[1]) == scores.argmax(axis=1, keepdims=True))


def class_texts(classes: Mapping[str, str]) -> list[str]:
    """The words that stand for each class. They are blank for a code such as `Q7`."""
    return [few_shot.class_text(name, meaning) for name, meaning in classes.items()]

"""Dual coordinate descent for L2-regularised linear models, one class against the rest.

This is liblinear's method (Hsieh et al., 2008; Yu et al., 2011) with its objectives. It is here
because it can train every class in one pass over the rows, on float32 data in place, from several
threads with repeatable results. liblinear copies the data at twice the size and has one global
random state.
"""

from typing import Any

import numpy as np

from textmill.arrays import Array, Floats, Indicators, Matrix
from textmill.system.compiled import compiled

_MOST_PASSES = 100


def solve(
    features: Matrix,
    targets: Indicators,
    costs: Floats,
    *,
    logistic: bool,
    seed: int,
    row_weights: Floats | float = 1.0,
    tolerance: float = 0.03,
) -> tuple[Floats, Floats]:
    """Weights (features x classes) and intercepts, by squared hinge loss or logistic loss.

    `costs[0]` is each class's C for a negative example and `costs[1]` for a positive one. It is
    multiplied by the row's weight. Training ends when a pass moves the dual variables by less than
    `tolerance` of their sum.
    """
    rows, classes = targets.shape
    weights = np.zeros((features.shape[1], classes), np.float32)
    intercepts = np.zeros(classes, np.float32)
    duals = np.zeros((rows, classes), np.float32)
    data = (features.data, features.indices, features.indptr, np.ascontiguousarray(targets))
    row_weights = np.ones(rows) * row_weights
    random = np.random.default_rng(seed)
    for _ in range(_MOST_PASSES):
        order = random.permutation(rows)
        moved = _one_pass(*data, order, costs, row_weights, logistic, weights, intercepts, duals)
        if moved <= tolerance * duals.sum():
            break
    return weights, intercepts


@compiled
def _one_pass(
    values: Array,
    columns: Array,
    bounds: Array,
    targets: Indicators,
    order: Array,
    costs: Array,
    row_weights: Array,
    logistic: bool,
    weights: Array,
    intercepts: Array,
    duals: Array,
) -> float:
    classes = len(intercepts)
    scores = np.empty(classes, np.float32)
    steps = np.empty(classes, np.float32)
    moved = 0.0
    for row in order:
        if row_weights[row] == 0:
            continue
        row_values = values[bounds[row] : bounds[row + 1]]
        row_columns = columns[bounds[row] : bounds[row + 1]]
        _score_row(row_values, row_columns, weights, scores)
        curvature: Any = np.float32(1)  # the intercept is a feature that is always 1
        for entry in range(len(row_values)):
            curvature += row_values[entry] * row_values[entry]
        changed = 0
        for label in range(classes):
            positive = targets[row, label]
            sign = 1.0 if positive else -1.0
            margin = sign * (scores[label] + intercepts[label])
            dual, cost = duals[row, label], row_weights[row] * costs[1 if positive else 0, label]
            if logistic:
                new_dual = _logistic_dual(dual, margin, curvature, cost)
            else:
                gradient = margin - 1 + dual / (2 * cost)
                new_dual = max(dual - gradient / (curvature + 1 / (2 * cost)), 0.0)
            duals[row, label] = new_dual
            steps[label] = sign * (new_dual - dual)
            intercepts[label] += steps[label]
            moved += abs(steps[label])
            changed += steps[label] != 0
        _add_row(row_values, row_columns, steps, changed, weights)
    return moved


@compiled
def _logistic_dual(dual: float, margin: float, curvature: float, cost: float) -> float:
    """A row's new dual variable, by Newton's method from the side where it cannot overshoot."""
    lowest, highest = -margin - curvature * (cost - dual), -margin + curvature * dual
    log_odds = min(max(0.0, lowest), highest)
    for _ in range(30):
        share = 1 / (1 + np.exp(-log_odds))
        excess = log_odds + margin + curvature * (cost * share - dual)
        if abs(excess) < 1e-3:
            break
        log_odds -= excess / (1 + curvature * cost * share * (1 - share))
    return float(cost * share)


@compiled
def add_product(values: Array, columns: Array, bounds: Array, weights: Array, total: Array) -> None:
    """`total += sparse @ weights`, several times quicker than SciPy's for a few classes."""
    scores = np.empty(weights.shape[1], np.float32)
    for row in range(len(total)):
        first, last = bounds[row], bounds[row + 1]
        _score_row(values[first:last], columns[first:last], weights, scores)
        for label in range(len(scores)):
            total[row, label] += scores[label]


# Below this many classes a loop over them is too short to vectorise, so it goes outermost.
_VECTORISED_CLASSES = 8


@compiled
def _score_row(values: Array, columns: Array, weights: Array, scores: Array) -> None:
    """`scores = row @ weights` for one sparse row."""
    if len(scores) < _VECTORISED_CLASSES:
        for label in range(len(scores)):
            total = np.float32(0)
            for entry in range(len(values)):
                total += values[entry] * weights[np.uint32(columns[entry]), label]
            scores[label] = total
    else:
        scores[:] = 0
        for entry in range(len(values)):
            value, column = values[entry], np.uint32(columns[entry])
            for label in range(len(scores)):
                scores[label] += value * weights[column, label]


@compiled
def _add_row(values: Array, columns: Array, steps: Array, changed: int, weights: Array) -> None:
    if changed < _VECTORISED_CLASSES:
        for label in range(len(steps)):
            step = steps[label]
            if step != 0:
                for entry in range(len(values)):
                    weights[np.uint32(columns[entry]), label] += step * values[entry]
    else:
        for entry in range(len(values)):
            value, column = values[entry], np.uint32(columns[entry])
            for label in range(len(steps)):
                weights[column, label] += value * steps[label]

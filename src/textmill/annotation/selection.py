"""Picks the rows whose labels would teach most.

The method is uncertainty herding (Bae, Oliveira and Sutherland, 2024). A row is worth labelling if
it is close to many uncertain rows that no labelled row is close to. So the picks are typical of
what the model does not know, and unlike each other. Outliers teach little, and are left out.
"""

import heapq

import numpy as np
from scipy.special import expit, softmax

from textmill.annotation.features import Features
from textmill.arrays import Floats, Rows

_SHORTLIST = 1_500  # the least certain rows; time and memory grow with its square
_SHARPNESS = 3  # a power of the cosine, so that only near neighbours count
_TRIES = 3  # rows to try for a class with no example, since the pool may have none of it


def uncertainty(scores: Floats, multilabel: bool) -> Floats:
    """From 0 to 1 for each row: 1 minus the margin between its two likeliest answers."""
    if scores.shape[1] < (1 if multilabel else 2):
        return np.ones(len(scores), np.float32)
    if multilabel:  # the two answers differ only in the class that is nearest to even odds
        return np.asarray(2 * expit(-np.abs(scores).min(axis=1)))
    second, first = np.partition(softmax(scores, axis=1), -2, axis=1)[:, -2:].T
    return np.asarray(1 - (first - second))


def likely_examples(scores: Floats, classes: Rows) -> list[int]:
    """For each of `classes` that some row is predicted to have, the row most likely to have it."""
    predicted, confidence = scores.argmax(axis=1), scores.max(axis=1)
    order = np.argsort(-confidence, kind="stable")
    order = order[np.isin(predicted[order], classes)]
    _, first = np.unique(predicted[order], return_index=True)
    return [int(row) for row in order[np.sort(first)]]


def nearest_to_names(candidates: Features, names: Features, covered: Features) -> list[int]:
    """For each class's name, the nearest candidate, unless several nearer rows have been tried."""
    cosines = candidates.cosines(names)
    best = cosines.max(axis=0)
    tries = (covered.cosines(names) >= best).sum(axis=0)
    return [int(row) for row in cosines.argmax(axis=0)[(tries < _TRIES) & (best > 0)]]


def herd(candidates: Features, weights: Floats, covered: Features, count: int) -> list[int]:
    """Up to `count` candidates, the best first, given their uncertainty and the rows covered."""
    shortlist = np.argsort(-weights, kind="stable")[:_SHORTLIST]
    rows, weights = candidates[shortlist].dense(), weights[shortlist]
    similarity = _similarity(rows @ rows.T)
    coverage = _similarity((rows @ covered.dense().T).max(axis=1, initial=0))

    def gain(row: int) -> float:
        return float(weights[row] * (np.maximum(similarity[row] - coverage, 0) @ weights))

    # Lazy greedy search: a pick can only lower the other gains, so only the top one is recomputed.
    heap = sorted((-gain(row), row) for row in range(len(rows)))
    picked: list[int] = []
    while heap and len(picked) < count:
        _, row = heapq.heappop(heap)
        if heap and (fresh := -gain(row)) > heap[0][0]:
            heapq.heappush(heap, (fresh, row))
        else:
            picked.append(int(shortlist[row]))
            coverage = np.maximum(coverage, similarity[row])
    return picked


def _similarity(cosines: Floats) -> Floats:
    return np.asarray(np.maximum(cosines, 0) ** _SHARPNESS)

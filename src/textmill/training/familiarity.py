"""Learns what ordinary texts are like, from the training rows alone."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.cluster.vq import kmeans2

from textmill.arrays import Array, Floats, Rows
from textmill.data.split import Split
from textmill.evaluation.metrics import Predictions
from textmill.evaluation.precision import FINAL_SHARPNESS
from textmill.models.familiarity import (
    DISTANCE,
    DOUBT,
    Clusters,
    Familiarity,
    Strangeness,
    WordCounts,
)

_MOST_CHARACTERS = 4_000_000  # to learn from; this bounds the time, and the table's size
# A fold knows fewer words than the final model, so it finds ordinary texts stranger. With many
# folds the difference is small.
_MOST_FOLDS, _MOST_CHARACTERS_IN_FOLDS = 20, 15_000_000
_CLUSTER_ROWS = 8  # on average
_FEWEST_CLUSTER_ROWS = 3  # the centre of fewer would give a single text's vector away
# Each centre costs a dot product for every encoded text.
_MOST_CENTRES, _MOST_CENTRES_A_CLASS = 1_000, 30
_QUANTILES = 1_000


def fit_familiarity(
    split: Split, rows: Rows, out_of_fold: Predictions, vectors: Floats | None, encoded: Array
) -> tuple[Familiarity, Floats]:
    """The model's `Familiarity`, and the familiarity of the out-of-fold `rows`.

    `vectors` are those of every training row, if the model has an encoder. `encoded` says which of
    `rows` reach that encoder.
    """
    batch, multilabel = split.train.batch, out_of_fold.multilabel
    signals = np.full((len(rows), 4), np.nan)
    affordable = _MOST_CHARACTERS_IN_FOLDS // max(sum(map(len, batch.texts)), 1)
    count = max(min(affordable, _MOST_FOLDS), split.folding.count)
    for fold in replace(split.folding, count=count).folds():
        if len(places := np.flatnonzero(np.isin(rows, fold.validation))):
            words, clusters = _summarise(split, fold.train, vectors)
            probabilities = out_of_fold.probabilities[places]
            signals[places] = words.signals(batch[rows[places]], probabilities, multilabel)
            if vectors is not None and clusters is not None:
                signals[places, DISTANCE] = clusters.distances(vectors[rows[places]])
    signals[:, DOUBT] *= FINAL_SHARPNESS
    words, clusters = _summarise(split, np.arange(len(batch)), vectors)
    if np.isnan(signals[:, DISTANCE]).all():
        clusters = None

    classes = 2 if multilabel else len(out_of_fold.classes)
    strangeness = _fit_strangeness(signals, classes, encoded)
    signals[~encoded, DISTANCE] = np.nan
    quantiles = _quantiles(strangeness.of(signals))
    familiarity = Familiarity(words, clusters, strangeness, quantiles)
    return familiarity, familiarity.of(signals)


def _summarise(
    split: Split, rows: Rows, vectors: Floats | None
) -> tuple[WordCounts, Clusters | None]:
    """The word counts and clusters of these training rows, each text taken once."""
    data = split.train
    rows = rows[np.unique(data.keys[rows], return_index=True)[1]]  # by hash, so in random order
    characters = np.cumsum([len(data.batch.texts[row]) for row in rows.tolist()])
    rows = rows[: np.searchsorted(characters, _MOST_CHARACTERS) + 1]
    # Multi-label rows all count as one class.
    labels = data.targets[rows].argmax(axis=1) * (not data.multilabel)
    words = WordCounts.fit(data.batch[rows], labels, len(data.classes))
    if vectors is None:
        return words, None
    centres, _ = class_centres(vectors[rows], labels)
    return words, Clusters(centres) if len(centres) else None


def class_centres(vectors: Floats, labels: Rows) -> tuple[Floats, Rows]:
    """The centres of k-means clusters within each class, and their classes, in order."""
    size = max(_CLUSTER_ROWS, len(vectors) / _MOST_CENTRES)
    centres: list[Floats] = []
    classes: list[int] = []
    for label in np.unique(labels):
        members = vectors[labels == label]
        count = int(np.clip(len(members) / size, 1, _MOST_CENTRES_A_CLASS))
        with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped
            found, nearest = kmeans2(members, count, iter=4, minit="points", rng=0)
        centres += list(found[np.bincount(nearest, minlength=len(found)) >= _FEWEST_CLUSTER_ROWS])
        classes += [label] * (len(centres) - len(classes))
    return np.array(centres), np.array(classes, int)


def _fit_strangeness(signals: Floats, classes: int, encoded: Array) -> Strangeness:
    known = np.ma.masked_invalid(signals)
    means, spreads = known.mean(axis=0).filled(0), known.std(axis=0).filled(1).clip(min=0.01)
    # These weights were chosen on training files, with other data sets and left-out classes as the
    # foreign texts. With few classes, a model is often sure of a foreign text, so doubt gets
    # less weight and rarity more. An encoder's distance is a better signal than rarity.
    doubt = 1 - 2 / classes
    rarity = (2 - 1.5 * doubt) * (0.3 if known[:, DISTANCE].count() else 1)
    weights = np.array([2 * doubt**2, 0.7, rarity, 1.3])
    strangeness = Strangeness(means, spreads, weights)
    skipped = signals[~encoded & np.isfinite(signals).all(axis=1)]
    if len(skipped) < 2:
        return strangeness
    rest = replace(strangeness, weights=weights * (np.arange(4) != DISTANCE)).of(skipped)
    terms = strangeness.of(skipped) - rest
    slope = max(np.cov(rest, terms)[0, 1] / (rest.var(ddof=1) + 1e-9), 0)
    return replace(strangeness, slope=slope, intercept=terms.mean() - slope * rest.mean())


def _quantiles(strangeness: Floats) -> Floats:
    finite = strangeness[np.isfinite(strangeness)]
    return np.quantile(finite if len(finite) else [0.0], np.linspace(0, 1, _QUANTILES))

"""Familiarity: the share of ordinary texts that are stranger than a given one.

A text's strangeness is a weighted sum of four signals. The model keeps only counts of words and
the centres of clusters of vectors, never a training text or its vector.

"Ordinary" texts are like the training rows. A "foreign" text belongs to none of the classes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from textmill.arrays import Array, Floats, Rows
from textmill.data.batch import Batch
from textmill.parts import Part
from textmill.system.compiled import compiled
from textmill.text.tokens import find_tokens

# The columns of a table of signals. Each is higher for a stranger text.
DOUBT = 0  # the log of the probability that the top class is wrong
CLASS_RARITY = 1  # how rare the text's words are in the training rows of its top class
RARITY = 2  # how rare they are in all the training rows
DISTANCE = 3  # from the text's vector to the nearest centre; NaN if the text was not encoded

# Ordinary texts have rare words too, such as names. So `RARITY` adds to the strangeness only when
# it is over this many standard deviations above the mean.
_USUAL_RARITY = 1.0
# `DOUBT` is clipped at this z-score, because a model can be very sure of a foreign text.
_LEAST_DOUBT = -0.5
_PRIOR_WORDS = 5  # words of average rarity added to each text, to smooth the mean of a short one
_SLOTS_PER_COUNT = 8  # the hash table is kept mostly empty, so that collisions are rare
_RARITIES = 1 / np.sqrt(1 + np.arange(256))  # a word's rarity, indexed by its count
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # the hash's multiplier


@dataclass(frozen=True, eq=False)
class WordCounts(Part, kind="word_counts"):
    """How often each word occurs in the training texts, in all and in each class.

    A word's rarity is 1 / sqrt(1 + count). The table is indexed by hashes, and holds no word.
    """

    table: Array  # the counts, capped at 255 to fit in a byte
    usual: Floats  # the mean rarity of each class's words; the last entry is for all classes

    @classmethod
    def fit(cls, batch: Batch, labels: Rows, classes: int) -> Self:
        words, bounds = _hash_words(*batch.characters)
        word_labels = np.repeat(labels, np.diff(bounds))
        keys = np.stack([words, words + _MIXER * (word_labels + 1).astype(np.uint64)])
        size = 1 << max(16, (_SLOTS_PER_COUNT * len(np.unique(keys))).bit_length())
        slots = (keys & np.uint64(size - 1)).astype(np.intp)
        table = np.bincount(slots.ravel(), minlength=size).clip(max=255).astype(np.uint8)
        # Leave each word out of its own count, as if its text were new. That cancels the `1 +`.
        overall, in_class = 1 / np.sqrt(table[slots].astype(float))
        total = max(len(words), 1)
        sizes = np.bincount(word_labels, minlength=classes).clip(min=1)
        by_class = np.bincount(word_labels, in_class, classes) / sizes
        # Most words are rare in a small class. Against the mean of all classes its own texts would
        # look strange, and against its own mea foreign texts would not. So average the two.
        return cls(table, np.r_[(by_class + in_class.sum() / total) / 2, overall.sum() / total])

    def signals(self, batch: Batch, probabilities: Floats, multilabel: bool) -> Floats:
        """Rows x signals, without the distance. A text with no word has NaN for every signal."""
        words, bounds = _hash_words(*batch.characters)
        return _signals(words, bounds, probabilities, multilabel, self.table, self.usual)


@dataclass(frozen=True, eq=False)
class Clusters(Part, kind="clusters"):
    """The centres of clusters of the training texts' vectors."""

    centres: Floats

    def distances(self, vectors: Floats) -> Floats:
        """The distance from each vector to the nearest centre."""
        nearest = (self._squared_lengths - 2 * (vectors @ self.centres.T)).min(axis=1)
        return np.asarray(np.sqrt(np.maximum(nearest + np.square(vectors).sum(axis=1), 0)))

    @cached_property
    def _squared_lengths(self) -> Floats:
        return np.asarray(np.square(self.centres).sum(axis=1))


@dataclass(frozen=True, eq=False)
class Strangeness(Part, kind="strangeness"):
    """Standardises each row's signals, and gives their weighted sum."""

    means: Floats  # of each signal, for ordinary texts
    spreads: Floats
    weights: Floats
    # A text that never reached the encoder has no distance. Its term in the sum is then estimated
    # by a linear regression on the sum of the other three.
    slope: float = 0.0
    intercept: float = 0.0

    def of(self, signals: Floats) -> Floats:
        """Each row's strangeness. It is infinite for an empty text."""
        line = self.slope, self.intercept
        return _strangeness(signals, self.means, self.spreads, self.weights, *line)


@dataclass(frozen=True, eq=False)
class Familiarity(Part, kind="familiarity"):
    """Ranks a text's strangeness among that of the training texts in cross-validation."""

    words: WordCounts
    clusters: Clusters | None  # of the vectors of the model's first encoder
    strangeness: Strangeness
    quantiles: Floats  # of ordinary texts' strangeness, evenly spaced from lowest to highest

    def of(self, signals: Floats) -> Floats:
        """Each row's familiarity, from 0 to 1."""
        below = self.quantiles.searchsorted(self.strangeness.of(signals))
        return self._shares[below]

    @cached_property
    def _shares(self) -> Floats:
        return np.arange(len(self.quantiles), -1, -1) / len(self.quantiles)


@compiled
def _hash_words(codes: Array, roles: Array, bounds: Array) -> tuple[Array, Array]:
    """The hashes of all the words, and the index at which each text's words start.

    Saved models depend on this hash, so it must not change.
    """
    starts, ends, firsts = find_tokens(roles, bounds, False)
    words = np.empty(len(starts), np.uint64)
    for word in range(len(words)):
        state = _MIXER
        for position in range(starts[word], ends[word]):
            state = (state ^ np.uint64(codes[position])) * _MIXER
        words[word] = state >> np.uint64(32)  # the high bits depend on every character
    return words, firsts


@compiled
def _signals(
    words: Array, bounds: Array, probabilities: Floats, multilabel: bool, table: Array, usual: Array
) -> Floats:
    signals = np.full((len(probabilities), 4), np.nan)
    mask = np.uint64(len(table) - 1)
    for row in range(len(signals)):
        count = bounds[row + 1] - bounds[row]
        if not count:
            continue
        label = 0 if multilabel else probabilities[row].argmax()
        offset = _MIXER * np.uint64(label + 1)
        overall = in_class = 0.0
        for word in words[bounds[row] : bounds[row + 1]]:
            overall += _RARITIES[table[word & mask]]
            in_class += _RARITIES[table[(word + offset) & mask]]
        signals[row, DOUBT] = np.log(max(1 - probabilities[row, label], 1e-12))
        signals[row, CLASS_RARITY] = (in_class - count * usual[label]) / (count + _PRIOR_WORDS)
        signals[row, RARITY] = (overall - count * usual[-1]) / (count + _PRIOR_WORDS)
    return signals


@compiled
def _strangeness(
    signals: Floats, means: Floats, spreads: Floats, weights: Floats, slope: float, intercept: float
) -> Floats:
    sums = np.full(len(signals), np.inf)
    terms = np.empty(4)
    for row in range(len(signals)):
        if np.isnan(signals[row, RARITY]):
            continue
        for column in range(4):
            deviations = (signals[row, column] - means[column]) / spreads[column]
            if column == DOUBT:
                deviations = max(deviations, _LEAST_DOUBT)
            if column == RARITY:
                deviations = max(deviations - _USUAL_RARITY, 0.0)
            terms[column] = weights[column] * deviations
        rest = terms[DOUBT] + terms[CLASS_RARITY] + terms[RARITY]
        is_encoded = not np.isnan(terms[DISTANCE])
        sums[row] = rest + (terms[DISTANCE] if is_encoded else slope * rest + intercept)
    return sums

"""Word statistics of the training texts, saved with a version for drift checks."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from textmill.arrays import Array, Floats, Indicators
from textmill.features.counting import Counts, count_together
from textmill.features.term_index import TermIndex
from textmill.parts import Part
from textmill.text.tokens import split_words

SAMPLE_ROWS = 3_000
BUCKETS = 2**14  # few enough that a stored bucket does not identify a rare word
_TEXT_CHARACTERS = 1_000
_VOCABULARY_ROWS = 20_000
_VOCABULARY_CHARACTERS = SAMPLE_ROWS * _TEXT_CHARACTERS
_COMMON_ROWS = 10  # a rarer word may be a name or an account number, so only its hash is kept


@dataclass(frozen=True, eq=False)
class Baseline(Part, kind="drift_baseline"):
    """What new rows are compared with. It holds hashes and common words, but no whole text."""

    rows: int  # how many distinct training texts the vocabulary was counted on
    vocabulary: Array  # each word's hash
    word_rows: Array  # how many of those texts have each word
    common_words: list[str]
    # A sample of the texts as hashed bags of words: a CSR matrix's indices and row pointers.
    buckets: Array
    bounds: Array
    unknown_shares: Floats  # for each sampled text, the share of its words that no other text has
    predicted_rows: int  # how many rows, not trained on, the model's predictions were counted on
    predicted: Array  # how many of those rows were given each class

    @classmethod
    def of(cls, texts: list[str], keys: Array, fresh_decisions: Indicators) -> Self:
        """The baseline for these training texts and the model's predictions on unseen rows."""
        # Keys are hashes, so the lowest distinct keys are a random sample.
        distinct = np.unique(keys, return_index=True)[1][:_VOCABULARY_ROWS]
        texts = truncated([texts[row] for row in distinct.tolist()])
        texts = texts[: int(np.sum(np.cumsum([*map(len, texts)]) <= _VOCABULARY_CHARACTERS))]
        words = count_words(texts)
        word_rows = _word_rows(words)
        sample = words[np.arange(min(len(texts), SAMPLE_ROWS))]
        bags = hashed_bags(sample)
        by_hash = np.argsort(words.terms)  # the order of first use would reveal the texts
        return cls(
            len(texts),
            words.terms[by_hash],
            word_rows[by_hash].astype(np.int32),
            common_words(texts[:SAMPLE_ROWS]),
            bags.indices.astype(np.uint16),
            bags.indptr,
            word_shares(sample, word_rows == 1),
            len(fresh_decisions),
            fresh_decisions.sum(axis=0),
        )

    @property
    def bags(self) -> csr_array:
        """The sampled texts, in the form that `hashed_bags` gives."""
        entries = (np.ones(len(self.buckets), bool), self.buckets.astype(np.int32), self.bounds)
        return csr_array(entries, shape=(len(self.bounds) - 1, BUCKETS))

    def rows_with(self, hashes: Array) -> Array:
        """How many of the training texts have each of these words."""
        return _look_up(hashes, self.vocabulary, self.word_rows)


def truncated(texts: list[str]) -> list[str]:
    return [text[:_TEXT_CHARACTERS] for text in texts]


def count_words(texts: list[str]) -> Counts:
    return count_together(texts, "words", 1, 1)


def common_words(texts: list[str]) -> list[str]:
    """The words that occur in enough texts to be safe to store and show."""
    rows = Counter(word for words in split_words(texts) for word in set(words))
    return sorted(word for word, count in rows.items() if count >= _COMMON_ROWS)


def rows_with(hashes: Array, words: Counts) -> Array:
    """How many of the counted texts have each of these words."""
    return _look_up(hashes, words.terms, _word_rows(words))


def hashed_bags(words: Counts) -> csr_array:
    """A texts x buckets matrix: whether any word of the text hashes to the bucket."""
    rows, columns = words.matrix.nonzero()
    buckets = (words.terms[columns] % BUCKETS).astype(np.int32)
    shape = (words.matrix.shape[0], BUCKETS)
    return csr_array((np.ones(len(rows), bool), (rows, buckets)), shape=shape)


def word_shares(words: Counts, marked: Array) -> Floats:
    """The share of each text's words for which `marked`, a flag for each term, is true."""
    return np.asarray(words.matrix @ marked / np.maximum(words.matrix.sum(axis=1), 1), np.float32)


def _word_rows(words: Counts) -> Array:
    return np.bincount(words.matrix.indices, minlength=len(words.terms))


def _look_up(hashes: Array, known: Array, counts: Array) -> Array:
    return np.append(counts, 0)[TermIndex(known).find(hashes)]  # an absent word is found at -1

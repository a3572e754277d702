"""The word and character n-gram block."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from textmill.arrays import Array, Matrix
from textmill.data.batch import Batch
from textmill.features.base import Block
from textmill.features.counting import Counts, Unit, count_each, count_together
from textmill.features.term_index import TermIndex
from textmill.features.weighting import weigh

Weighting = Literal["counts", "tfidf", "sublinear"]
TITLE_CHARACTERS = 300


@dataclass(frozen=True, eq=False)
class Ngrams(Block, kind="ngrams"):
    """Counts, TF-IDF, or TF-IDF of 1 + log(count), as scikit-learn's vectorisers define them."""

    unit: Unit = "words"
    low: int = 1
    high: int = 1
    weighting: Weighting = "tfidf"
    min_df: float = 1  # a number of rows; below 1, a share of them
    max_df: float = 1.0  # a share of the rows
    max_terms: int | None = None
    of_title: bool = field(default=False, kw_only=True)  # count in the first line alone
    vocabulary_: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    idf_: Array = field(default_factory=lambda: np.empty(0, np.float32))

    @property
    def extraction(self) -> Hashable:
        return (self.kind, self.unit, self.low, self.high, self.of_title)

    def extract(self, batch: Batch) -> Counts:
        return count_together(self._read(batch).texts, self.unit, self.low, self.high)

    def fit(self, extracted: Counts) -> Self:
        rows = extracted.matrix.shape[0]
        frequency = np.zeros(len(extracted.terms), np.int32)
        np.add.at(frequency, extracted.matrix.indices, np.int32(1))
        fewest = max(1, self.min_df * rows if self.min_df < 1 else self.min_df)
        kept = np.flatnonzero((frequency >= fewest) & (frequency <= self.max_df * rows))
        # Commonest first, which also keeps the busiest weights together in the processor's cache.
        kept = kept[np.lexsort((extracted.terms[kept], -frequency[kept]))][: self.max_terms]
        idf = 1 + np.log((1 + rows) / (1 + frequency[kept]))
        if self.weighting == "counts":
            idf = np.ones_like(idf)
        return replace(self, vocabulary_=extracted.terms[kept], idf_=idf.astype(np.float32))

    def encode(self, extracted: Counts) -> Matrix:
        matrix = extracted.matrix
        columns = self._index.find(extracted.terms)[matrix.indices]
        return self._weigh(matrix.data, columns, matrix.indptr)

    def transform(self, batch: Batch) -> Matrix:
        # The same as `encode(extract(batch))`, but it builds no vocabulary for the batch.
        texts = self._read(batch).characters
        terms, counts, bounds = count_each(texts, self.unit, self.low, self.high)
        return self._weigh(counts, self._index.find(terms), bounds)

    def _read(self, batch: Batch) -> Batch:
        if not self.of_title:
            return batch
        return Batch([text[:TITLE_CHARACTERS].partition("\n")[0] for text in batch.texts])

    @cached_property
    def _index(self) -> TermIndex:
        return TermIndex(self.vocabulary_)

    def _weigh(self, counts: Array, columns: Array, bounds: Array) -> Matrix:
        sublinear, unit_length = self.weighting == "sublinear", self.weighting != "counts"
        return weigh(
            counts, columns, bounds, self.idf_, sublinear=sublinear, unit_length=unit_length
        )

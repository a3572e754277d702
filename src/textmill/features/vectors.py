"""Pretrained word vectors, from a GloVe or word2vec text file, pooled into one vector a text."""

import gzip
import zlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from textmill.arrays import Array, Floats, Matrix, Rows
from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.features.base import Block
from textmill.features.counting import hash_words
from textmill.features.ngrams import Ngrams
from textmill.system.environment import find_resource
from textmill.text.tokens import split_words

_ALWAYS_KEPT = 50_000  # vector files start with their commonest words


def read_vectors(name: str) -> tuple[list[str], Floats]:
    """A file's words, and their vectors as float32 rows. The result is shared: do not change it."""
    path = find_resource(name).resolve()
    try:
        return _read(path, path.stat().st_mtime_ns)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(
            f"{name} must be a GloVe or word2vec text file in UTF-8, with a word and its numbers "
            f"on each line: {error}"
        ) from error


@lru_cache(maxsize=2)
def _read(path: Path, _modified: int) -> tuple[list[str], Floats]:
    words = []

    def numbers(lines: Iterator[str], size: int) -> Iterator[str]:
        for line in lines:
            # A few words in the large GloVe files hold spaces, so the numbers count from the end.
            *word, rest = line.split(" ", max(line.count(" ") - size + 1, 1))
            words.append(" ".join(word))
            yield rest

    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="\n") as file:
        lines = filter(None, map(str.rstrip, file))
        first = next(lines, "")
        if first.count(" ") == 1 and first.replace(" ", "").isdecimal():  # word2vec's header
            first = next(lines, "")
        if " " not in first:
            raise ValueError("it starts with no vector")
        rows = numbers(chain([first], lines), first.count(" "))
        matrix = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    if not np.isfinite(matrix).all():
        raise ValueError("some of its numbers are not finite")
    matrix.flags.writeable = False
    return words, matrix


@dataclass(frozen=True, eq=False)
class WordVectors(Block, kind="word_vectors"):
    """The sum of a text's word vectors, at unit length. With `terms`, it is weighted by TF-IDF.

    Fitting drops rare words that the training rows lack, to keep the saved model small.
    """

    hashes: Array
    vectors: Floats  # float16, which halves the saved size and still keeps three digits
    terms: Ngrams | None = None

    @classmethod
    def from_file(cls, name: str, terms: Ngrams | None = None) -> Self:
        words, vectors = read_vectors(name)
        return cls(hash_words(words), vectors.astype(np.float16), terms)

    @property
    def extraction(self) -> Hashable:
        return self.kind if self.terms is None else self.terms.extraction

    def extract(self, batch: Batch) -> Any:
        """What `terms` extracts, or else an array of word hashes for each row."""
        if self.terms is not None:
            return self.terms.extract(batch)
        texts = split_words(batch.texts)
        hashes = hash_words(list(chain.from_iterable(texts)))
        ends = np.cumsum([len(words) for words in texts], dtype=np.intp)
        return np.fromiter(np.split(hashes, ends), object, len(texts))

    def fit(self, extracted: Any) -> Self:
        if self.terms is None:
            terms, kept = None, np.isin(self.hashes, _joined(extracted))
            kept[:_ALWAYS_KEPT] = True
        else:
            terms = self.terms.fit(extracted)
            kept = np.isin(self.hashes, terms.vocabulary_)
            kept[0] = True  # so that the table is never empty
        return replace(self, hashes=self.hashes[kept], vectors=self.vectors[kept], terms=terms)

    def encode(self, extracted: Any) -> Matrix:
        if self.terms is None:
            hashes = _joined(extracted)
            weights = np.ones(len(hashes), np.float32)
            row_starts = np.cumsum([0, *map(len, extracted)])
        else:
            weighted = self.terms.encode(extracted)
            hashes = self.terms.vocabulary_[weighted.indices]
            weights, row_starts = weighted.data, weighted.indptr
        distinct, columns = np.unique(hashes, return_inverse=True)
        shape = len(row_starts) - 1, len(distinct)
        sums = sparse.csr_array((weights, columns, row_starts), shape) @ self._look_up(distinct)
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        return sums / np.where(lengths > 0, lengths, 1)

    def _look_up(self, hashes: Array) -> Floats:
        """The vector of each word, or zeros. Of `The` and `the`, the first in the file is taken."""
        known, rows = self._sorted
        nearest = np.searchsorted(known, hashes).clip(max=len(known) - 1)
        vectors: Floats = self.vectors[rows[nearest]].astype(np.float32)
        vectors[known[nearest] != hashes] = 0
        return vectors

    @cached_property
    def _sorted(self) -> tuple[Array, Rows]:
        return np.unique(self.hashes, return_index=True)


def _joined(rows: Array) -> Array:
    return np.concatenate([np.empty(0, np.uint64), *rows])

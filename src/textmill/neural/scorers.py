"""The trained networks, as they are saved and served."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from textmill.arrays import Floats
from textmill.data.batch import Batch
from textmill.models.base import Scorer
from textmill.neural.encoder import Encoder
from textmill.neural.runtime import Network
from textmill.neural.windows import MAX_WINDOWS, excerpts, spread
from textmill.parts import hash_name
from textmill.text.tokens import split_words

UNKNOWN = "<unknown>"  # no word is spelt like this
_MAX_WORDS = 256


@dataclass(frozen=True, eq=False)
class FineTuned(Scorer, kind="fine_tuned"):
    """An encoder that was trained on the job's labels, and the linear layer on top of it."""

    encoder: Encoder
    weights: Floats  # width x classes
    bias: Floats

    def scores(self, batch: Batch) -> Floats:
        vectors = self.encoder.transform(batch).astype(np.float64)
        scores: Floats = vectors @ self.weights + self.bias
        return scores


@dataclass(frozen=True, eq=False)
class WordLstm(Scorer, kind="word_lstm"):
    """A recurrent network over a text's words."""

    vocabulary: tuple[str, ...] = field(repr=False)  # a word's id is its position
    network: Network
    hashed: bool = False  # whether the vocabulary holds the words' hashes

    def scores(self, batch: Batch) -> Floats:
        if not batch.texts:
            return self.scores(Batch([""]))[:0]
        texts = read_words(batch.texts)
        if self.hashed:
            texts = [[*map(hash_name, words)] for words in texts]
        return self.network.run(word_ids(texts, self._ids))

    def redacted(self) -> Self:
        hashes = tuple(word if word == UNKNOWN else hash_name(word) for word in self.vocabulary)
        return self if self.hashed else replace(self, vocabulary=hashes, hashed=True)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.vocabulary)}


def read_words(texts: list[str]) -> list[list[str]]:
    """Each text's words. A long text is cut down to evenly spaced passages."""
    return [
        words
        if len(words) <= _MAX_WORDS
        else [word for run in spread(words, _MAX_WORDS // MAX_WINDOWS) for word in run]
        for words in split_words([excerpts(text) for text in texts])
    ]


def word_ids(texts: list[list[str]], ids: Mapping[str, int]) -> list[list[int]]:
    """The ids of each text's words. An empty text counts as one unknown word."""
    unknown = ids[UNKNOWN]
    return [[ids.get(word, unknown) for word in words] or [unknown] for words in texts]

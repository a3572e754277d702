"""Counts of the words that belong to given lists."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Self

import numpy as np

from textmill.arrays import Floats, Matrix
from textmill.data.batch import Batch
from textmill.features.base import Block
from textmill.text.tokens import split_words
from textmill.text.word_lists import read_word_list


@dataclass(frozen=True, eq=False)
class LexiconCounts(Block, kind="lexicon_counts"):
    """One feature for each word list: how often its words and phrases occur in the text."""

    names: tuple[str, ...]
    lists: tuple[tuple[str, ...], ...]

    @classmethod
    def from_files(cls, names: Sequence[str]) -> Self:
        """From the user's files, or NLTK's: `nltk:opinion_lexicon/positive-words.txt`."""
        return cls(tuple(PurePath(name).stem for name in names), tuple(map(read_word_list, names)))

    @property
    def extraction(self) -> Hashable:
        return self.kind, self.lists

    def extract(self, batch: Batch) -> Floats:
        counts = [
            [_count(words, endings) for endings in self._endings]
            for words in split_words(batch.texts)
        ]
        return np.array(counts, np.float32).reshape(len(batch), len(self.lists))

    def encode(self, extracted: Floats) -> Matrix:
        return extracted

    @cached_property
    def _endings(self) -> list[dict[str, list[list[str]]]]:
        """For each list, by an entry's first word, the words that must follow it."""
        by_list = []
        for entries in self.lists:
            endings = defaultdict(list)
            for first, *rest in filter(None, split_words(list(entries))):
                endings[first].append(rest)
            by_list.append(dict(endings))
        return by_list


def _count(words: list[str], endings: dict[str, list[list[str]]]) -> int:
    return sum(
        any(words[after : after + len(rest)] == rest for rest in endings[word])
        for after, word in enumerate(words, start=1)
        if word in endings
    )

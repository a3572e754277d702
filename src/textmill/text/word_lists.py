"""Word lists, the user's or NLTK's, and the step that removes stop words."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from textmill.errors import InputError
from textmill.system.environment import find_resource
from textmill.text.base import WordStep
from textmill.text.nltk_files import read_nltk_file

_NLTK = "nltk:"
_SCIKIT_LEARN = "scikit-learn"


def read_word_list(name: str) -> tuple[str, ...]:
    """The entries of a file, or of `nltk:CORPUS/FILE`: one a line, and `;` starts a comment."""
    if name.startswith(_NLTK):
        corpus, _, file = name.removeprefix(_NLTK).partition("/")
        # NLTK's opinion lexicon has one word in Latin-1, which its users cannot fix.
        text = read_nltk_file(f"corpora/{corpus}", file).decode(errors="replace")
    else:
        try:
            text = find_resource(name).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"The word list {name} must be saved as UTF-8: {error}") from error
    entries = {fold(line.partition(";")[0].strip()) for line in text.splitlines()} - {""}
    if not entries:
        raise InputError(f"The word list {name} holds no words. Write one on each line.")
    return tuple(sorted(entries))


def fold(word: str) -> str:
    """The spelling in which words are compared with a list."""
    return unicodedata.normalize("NFKC", word).lower().replace("’", "'")


@dataclass(frozen=True, eq=False)
class StopWords(WordStep, kind="stop_words"):
    words: tuple[str, ...]

    @classmethod
    def named(cls, name: str) -> Self:
        """From a file, from scikit-learn's English list, or from NLTK's list for a language."""
        if name == _SCIKIT_LEARN:
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            return cls(tuple(sorted(ENGLISH_STOP_WORDS)))
        return cls(read_word_list(f"{_NLTK}stopwords/{name}" if name.isalpha() else name))

    def rewrite_word(self, word: str) -> str:
        return "" if fold(word) in self._words else word

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(self.words)

"""NLTK's Snowball stemmers."""

from dataclasses import dataclass
from typing import Self

from textmill.errors import InputError
from textmill.text.base import WordStep


@dataclass(frozen=True, eq=False)
class SnowballStems(WordStep, kind="snowball_stems"):
    language: str

    @classmethod
    def for_language(cls, language: str) -> Self:
        from nltk.stem import SnowballStemmer

        if language not in SnowballStemmer.languages:
            known = ", ".join(SnowballStemmer.languages)
            raise InputError(f"There is no stemmer for {language!r}. Choose from: {known}.")
        return cls(language)

    def rewrite_word(self, word: str) -> str:
        from nltk.stem import SnowballStemmer

        # A new one each time: the Arabic stemmer lets one word change its answer for the next.
        return str(SnowballStemmer(self.language).stem(word))

"""NLTK's tokenisers, changed so that they take linear time."""

import html
import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import regex

from textmill.text.base import Step, TokenStep
from textmill.text.nltk_files import read_nltk_file

_ENTITY = regex.compile(r"&#?\w{1,32};")
_REPEATED_SIGN = regex.compile(r"([^\p{L}\p{N}])\1{3,}+")
_WORD_OR_SIGN = regex.compile(r"\w+|\S")
_LONGEST_TWEET_TOKEN = 200
# Up to a sentence's end if possible, else up to a space, else anywhere.
_PASSAGE = regex.compile(r"(?s).{1,2000}+\Z|.{1,2000}[.!?]\s|.{1,2000}\s|.{2000}")


@dataclass(frozen=True, eq=False)
class TweetTokens(TokenStep, kind="tweet_tokens"):
    """NLTK's TweetTokenizer. Its pattern is saved, so predicting need not import NLTK."""

    pattern: str

    @classmethod
    def from_nltk(cls) -> Self:
        from nltk.tokenize.casual import REGEXPS_PHONE

        # In NLTK's URL pattern this class is repeated inside a repeat, which backtracks badly.
        in_url = r"[^\s()<>{}\[\]]"
        return cls("|".join(REGEXPS_PHONE).replace(f"{in_url}+", in_url))

    def rewrite_token(self, token: str) -> str:
        if token.isalpha():
            return token
        token = _ENTITY.sub(lambda entity: html.unescape(entity[0]), token)
        token = _REPEATED_SIGN.sub(r"\1\1\1", token)
        pattern = self._compiled if len(token) <= _LONGEST_TWEET_TOKEN else _WORD_OR_SIGN
        return " ".join(pattern.findall(token))

    @cached_property
    def _compiled(self) -> regex.Pattern[str]:
        return regex.compile(self.pattern, regex.VERBOSE | regex.IGNORECASE)


@dataclass(frozen=True, eq=False)
class WordTokens(Step, kind="word_tokens"):
    """NLTK's `word_tokenize`: sentences by Punkt, then words by the Treebank's rules."""

    punkt: bytes  # Punkt's parameters, as JSON

    @classmethod
    def for_language(cls, language: str) -> Self:
        def lines(name: str) -> list[str]:
            content = read_nltk_file("tokenizers/punkt_tab", f"{language}/{name}")
            return content.decode().splitlines()

        contexts = (line.split("\t") for line in lines("ortho_context.tab"))
        parameters = {
            "abbreviations": lines("abbrev_types.txt"),
            "collocations": [line.split("\t") for line in lines("collocations.tab")],
            "starters": lines("sent_starters.txt"),
            "contexts": {word: int(flags) for word, flags in contexts},
        }
        return cls(json.dumps(parameters).encode())

    def apply(self, text: str) -> str:
        sentences, words = self._tokenisers
        return " ".join(
            word
            for passage in _PASSAGE.findall(text)
            for sentence in sentences.tokenize(passage)
            for word in words.tokenize(sentence)
        )

    @cached_property
    def _tokenisers(self) -> tuple[Any, Any]:
        from nltk.tokenize import NLTKWordTokenizer, punkt

        saved = json.loads(self.punkt)
        parameters = punkt.PunktParameters()
        parameters.abbrev_types = set(saved["abbreviations"])
        parameters.collocations = set(map(tuple, saved["collocations"]))
        parameters.sent_starters = set(saved["starters"])
        # Punkt looks words up in a defaultdict, which would keep every one; a Counter keeps none.
        parameters.ortho_context = Counter(saved["contexts"])
        return punkt.PunktSentenceTokenizer(parameters), NLTKWordTokenizer()

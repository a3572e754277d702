"""The base classes of text steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import regex

from textmill.parts import Part

_CACHED_TOKENS = 100_000
_LONGEST_WORD = 100
# Unlike the standard library's, this `\w` holds the combining marks of Hindi and Arabic.
_WORD = regex.compile(r"\w++(?:['’]\w++)*+")


class Step(Part, ABC):
    """Rewrites one text. A frozen dataclass whose fields hold all the data that it needs."""

    @abstractmethod
    def apply(self, text: str) -> str:
        """The new text. Takes linear time, and may be called from several threads at once."""


class TokenStep(Step):
    """Rewrites each space-separated token on its own, so that the results can be cached."""

    @abstractmethod
    def rewrite_token(self, token: str) -> str: ...

    def apply(self, text: str) -> str:
        return " ".join(map(self._rewritten.__getitem__, text.split()))

    @cached_property
    def _rewritten(self) -> "TokenCache":
        return TokenCache(self.rewrite_token)


class WordStep(TokenStep):
    """Rewrites each word and leaves the punctuation around it, so it needs no tokeniser first."""

    @abstractmethod
    def rewrite_word(self, word: str) -> str: ...

    def rewrite_token(self, token: str) -> str:
        return _WORD.sub(self._rewrite_match, token)

    def _rewrite_match(self, match: regex.Match[str]) -> str:
        word = match[0]
        return self.rewrite_word(word) if len(word) <= _LONGEST_WORD else word


class TokenCache(dict[str, str]):
    """A function's results in bounded memory. Unlike `lru_cache`, it keeps no long tokens."""

    def __init__(self, rewrite: Callable[[str], str]) -> None:
        self._rewrite = rewrite

    def __missing__(self, token: str) -> str:
        result = self._rewrite(token)
        if len(token) <= _LONGEST_WORD:
            if len(self) >= _CACHED_TOKENS:
                self.clear()
            self[token] = result
        return result

"""The tokeniser that all feature blocks use, for any script.

A word is a run of letters, digits and underscores. Punctuation, emoji and the characters of scripts
written without spaces are tokens of their own. A combining mark stays with what it follows, which
keeps Hindi and vowelled Arabic whole.
"""

import unicodedata
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from textmill.arrays import Array
from textmill.system.compiled import compiled
from textmill.text.normal_forms import plain_form

_UNSEEN, SPACE, LETTER, MARK, SINGLE = range(5)
_JOINERS = "\u200c\u200d"
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
# Filled as characters turn up: classifying all of Unicode would slow every start.
_ROLES = np.zeros(0x110000, np.uint8)


class Characters(NamedTuple):
    """Texts end to end, as arrays. Text `i` is `codes[bounds[i]:bounds[i + 1]]`."""

    codes: Array
    roles: Array
    bounds: Array

    def between(self, start: int, stop: int) -> "Characters":
        """The texts from `start` up to `stop`, without copying them."""
        if stop - start == len(self.bounds) - 1:
            return self
        bounds = self.bounds[start : max(start, stop) + 1]
        span = slice(bounds[0], bounds[-1])
        return Characters(self.codes[span], self.roles[span], bounds - bounds[0])


def normalise(texts: list[str]) -> list[str]:
    return [plain_form(text).lower() for text in texts]


def to_characters(normalised: list[str]) -> Characters:
    codes = np.frombuffer("".join(normalised).encode("utf-32-le", "surrogatepass"), np.uint32)
    roles = _ROLES.take(codes)
    if not roles.all():
        for code in np.unique(codes[roles == _UNSEEN]).tolist():
            _ROLES[code] = _role(chr(code))
        roles = _ROLES.take(codes)
    lengths = np.fromiter(chain([0], map(len, normalised)), np.int64, len(normalised) + 1)
    return Characters(codes, roles, lengths.cumsum())


def split_words(texts: list[str]) -> list[list[str]]:
    """Each text's tokens, normalised."""
    normalised = normalise(texts)
    joined = "".join(normalised)
    _, roles, bounds = to_characters(normalised)
    starts, ends, firsts = find_tokens(roles, bounds, False)
    tokens = [joined[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    return [tokens[first:last] for first, last in pairwise(firsts.tolist())]


def _role(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] == "M" or character in _JOINERS:
        return MARK
    if character.isspace() or category in ("Cc", "Cf"):
        return SPACE
    if category[0] in "LN" or character == "_":
        return SINGLE if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else LETTER
    return SINGLE


@compiled
def find_tokens(roles: Array, bounds: Array, at_spaces_only: bool) -> tuple[Array, Array, Array]:
    """Where each token starts and ends, and the position of each text's first token."""
    starts = np.empty(len(roles), np.int64)
    ends = np.empty(len(roles), np.int64)
    firsts = np.zeros(len(bounds), np.int64)
    found = 0
    for text in range(len(bounds) - 1):
        previous = SPACE
        for position in range(bounds[text], bounds[text + 1]):
            role = roles[position]
            if role == SPACE:
                previous = SPACE
                continue
            continues = at_spaces_only or role == MARK or (role == LETTER and previous == LETTER)
            if previous == SPACE or not continues:
                starts[found] = position
                found += 1
                previous = role
            ends[found - 1] = position + 1
        firsts[text + 1] = found
    return starts[:found], ends[:found], firsts

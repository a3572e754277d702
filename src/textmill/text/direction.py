"""The direction in which to show a text. serving/direction.js has the same rule for the pages."""

from typing import Literal

import regex

_MARKUP = regex.compile(r"(?:https?://|www\.)\S*|(?a:@\w+|\bRT\b)")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_SAMPLED_CHARACTERS = 2_000


def writing_direction(text: str) -> Literal["ltr", "rtl"]:
    """Return "rtl" if at least half of the words run right to left. Links and mentions don't count.

    A browser goes by the first letter, and so gets an Arabic text that starts "RT @name:" wrong.
    """
    words = _WORD.findall(_MARKUP.sub(" ", text[:_SAMPLED_CHARACTERS]))
    right_to_left = sum(1 for word in words if _RIGHT_TO_LEFT.match(word))
    return "rtl" if right_to_left and 2 * right_to_left >= len(words) else "ltr"

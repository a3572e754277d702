"""Unicode normalisation in linear time."""

import unicodedata
from typing import Literal

import regex

_TOO_SHORT_TO_MATTER = 300
# Python sorts a run of combining marks in quadratic time. No language stacks more than 30.
_PILE_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]++")


def normal_form(form: Literal["NFC", "NFKC"], text: str) -> str:
    """As `unicodedata.normalize`, but a long text loses the marks past the 30th on one letter."""
    if len(text) > _TOO_SHORT_TO_MATTER and not text.isascii():
        text = _PILE_OF_MARKS.sub(r"\1", text)
    return unicodedata.normalize(form, text)

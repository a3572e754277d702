"""Unicode normalisation in linear time."""

import unicodedata
from typing import Literal

import regex

_TOO_SHORT_TO_MATTER = 300
# Python sorts a run of combining marks in quadratic time. No language stacks more than 30.
_PILE_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]++")
_AS_TYPED = (("‘", "'"), ("’", "'"), ("“", '"'), ("”", '"'), ("–", "-"), ("—", "-"))


def normal_form(form: Literal["NFC", "NFKC"], text: str) -> str:
    """As `unicodedata.normalize`, but a long text loses the marks past the 30th on one letter."""
    if len(text) > _TOO_SHORT_TO_MATTER and not text.isascii():
        text = _PILE_OF_MARKS.sub(r"\1", text)
    return unicodedata.normalize(form, text)


def plain_form(text: str) -> str:
    """The text in NFKC, with curly quotes and long dashes replaced by plain ones."""
    if text.isascii():
        return text
    text = normal_form("NFKC", text)
    for typeset, typed in _AS_TYPED:  # several times faster than `str.translate`
        text = text.replace(typeset, typed)
    return text

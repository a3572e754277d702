"""Writing to a terminal. Users' text is shown as text, never obeyed as markup or as escapes."""

import re
from functools import cache

from rich.console import Console

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With control characters spelled out, so that they cannot move the cursor or retitle."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


@cache
def results() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


@cache
def messages() -> Console:
    return Console(stderr=True, markup=False, emoji=False, highlight=False)


def show(text: str, style: str | None = None) -> None:
    """A result, on standard output."""
    results().print(printable(text), style=style, soft_wrap=True)


def note(text: str) -> None:
    """Something that the user should know, though nothing is wrong."""
    tell(text, style="yellow")


def tell(text: str, style: str | None = "dim") -> None:
    """Progress, a note or an error, on standard error."""
    messages().print(printable(text), style=style, soft_wrap=True)

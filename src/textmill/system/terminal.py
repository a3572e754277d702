"""Printing to the terminal. Markup and escape codes in users' text are shown, not obeyed."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with its control characters escaped, so that they cannot affect the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


@cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console  # a third of the time that `--help` would take

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def results() -> "Console":
    """The console on standard output."""
    return _console(stderr=False)


def messages() -> "Console":
    """The console on standard error."""
    return _console(stderr=True)


def show(text: str, style: str | None = None) -> None:
    """Print a result on standard output."""
    results().print(printable(text), style=style, soft_wrap=True)


def note(text: str) -> None:
    """Print a highlighted note on standard error."""
    tell(text, style="yellow")


def tell(text: str, style: str | None = "dim") -> None:
    """Print progress, a note or an error on standard error."""
    messages().print(printable(text), style=style, soft_wrap=True)

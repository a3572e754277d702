"""Keeps users' data out of the messages that go to a webhook or to Prefect.

Any exception's text may quote a cell, so none is sent. A failure is described by where it happened
and by its type, and the full text stays on this machine.
"""

import os
import re
import socket
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.system.environment import home, without_secrets

_QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1)[^\\])*(?:\1|\\?\Z)""", re.DOTALL)
_LONGEST_NAME_BYTES, _LONGEST_NAME_WORDS = 50, 4
_LARGEST_LOG_BYTES = 1_000_000


class RedactedError(Exception):
    """Stands in for `original` while an exception passes through Prefect, which records it."""

    def __init__(self, summary: str, original: Exception | None = None) -> None:
        super().__init__(summary)
        self.original = original

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return RedactedError, (str(self),)  # Prefect may pickle it to remote storage


@contextmanager
def redacted_errors(step: str) -> Iterator[None]:
    """Write any exception to the failure log, and raise a `RedactedError` in its place."""
    try:
        yield
    except RedactedError:
        raise
    except Exception as error:
        _log_failure(step, error)
        raise RedactedError(
            f"The step '{step}' failed. {_summary(error)} The full message is in "
            f"{failure_log()} on {socket.gethostname()}.",
            error,
        ) from None


@contextmanager
def original_errors() -> Iterator[None]:
    """Undo `redacted_errors`, for a caller on this machine."""
    try:
        yield
    except RedactedError as error:
        original = error.original or error
    else:
        return
    raise original  # outside the `except`, so that its traceback does not show the stand-in


def redact_quotes(text: str, class_names: Callable[[], Collection[str]]) -> str:
    """`text` with each quoted value hidden, unless it is one of `class_names` and short."""
    if not _QUOTED.search(text):
        return text
    allowed = {
        repr(name)
        for name in class_names()
        if len(name.encode(errors="replace")) <= _LONGEST_NAME_BYTES
        and len(name.split()) <= _LONGEST_NAME_WORDS
    }
    return _QUOTED.sub(lambda quoted: quoted[0] if quoted[0] in allowed else "(hidden)", text)


def failure_log() -> Path:
    return home() / "failures.log"


def _summary(error: Exception) -> str:
    if isinstance(error, TextmillError) and error.summary:
        return error.summary
    if isinstance(error, InputError):
        return "The data or the job has a problem."
    if isinstance(error, UnavailableError):
        return "A server or a file was not available."
    if isinstance(error, OSError) and error.errno:
        return f"The system reported: {os.strerror(error.errno)}."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} was raised at {Path(place.filename).name}:{place.lineno}."


def _log_failure(step: str, error: Exception) -> None:
    is_expected = isinstance(error, TextmillError)
    detail = str(error) if is_expected else "".join(traceback.format_exception(error))
    entry = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, {step}: {without_secrets(detail)}\n"
    with suppress(OSError):  # the failure may be that the disk is full
        log = failure_log()
        log.parent.mkdir(parents=True, exist_ok=True)
        if log.exists() and log.stat().st_size > _LARGEST_LOG_BYTES:
            log.replace(log.with_suffix(".old.log"))
        with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(entry)

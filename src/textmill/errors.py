"""The errors that are shown to users as a message, with no traceback."""

import importlib.util
from typing import LiteralString


class TextmillError(Exception):
    """A failure with a known cause. Exit status 1.

    The message may quote the user's data, so it stays on this machine. `summary` is a fixed
    sentence that webhooks and Prefect get in its place.
    """

    def __init__(self, message: object, *, summary: LiteralString | None = None) -> None:
        super().__init__(message)
        self.summary = summary


class UnavailableError(TextmillError):
    """A temporary failure, such as a server that is down. Steps that meet it are retried."""


class InputError(TextmillError):
    """The user's data, flags or configuration is at fault. Exit status 2; never retried."""


class CellError(InputError):
    """A cell of `column` cannot be read. `problem` says why, and names no command-line flag."""

    def __init__(self, problem: str, column: str, flags: str = "") -> None:
        message = f"{problem} {flags}".rstrip()
        super().__init__(message, summary="A number, date or time could not be read.")
        self.problem, self.column, self.flags = problem, column, flags

    def __reduce__(self) -> tuple[type, tuple[str, str, str]]:
        return CellError, (self.problem, self.column, self.flags)  # a worker's error is pickled


class MissingExtraError(InputError):
    """An optional dependency is needed and not installed."""


def describe_os_error(error: OSError) -> str:
    """The system's reason and the file that it is about, without the `[Errno 2]`."""
    if not error.strerror:
        return str(error)
    return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Raise `MissingExtraError`, with the command to run, if `module` is not installed."""
    if importlib.util.find_spec(module) is None:
        raise MissingExtraError(
            f"{purpose} needs textmill's `{extra}` extra. "
            f"In a checkout, install it with: pip install '.[{extra}]'"
        )

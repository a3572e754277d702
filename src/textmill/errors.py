"""The errors that are shown to users as a message, with no traceback."""

import importlib.util


class TextmillError(Exception):
    """Something outside the user's input went wrong, and we can say what. Exit status 1."""


class UnavailableError(TextmillError):
    """A passing fault: a server is down or a file is still being written. Worth a retry."""


class InputError(TextmillError):
    """The user's data, flags or configuration is at fault. Exit status 2; never retried."""


class MissingExtraError(InputError):
    """An optional dependency is needed and not installed."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Fail early, with the way forward, when an optional dependency is not installed."""
    if importlib.util.find_spec(module) is None:
        raise MissingExtraError(
            f"{purpose} needs textmill's `{extra}` extra. "
            f"In a checkout, install it with: pip install '.[{extra}]'"
        )

"""Escaping users' text for MLflow's keys, values and Markdown."""

import hashlib
import re
from collections.abc import Mapping

_MAX_KEY = 250
_MAX_VALUE = 5_000  # the lowest limit among MLflow's tables
# MLflow checks a key as a path, so no part of it may be empty, "." or "..".
_SAFE_KEY = re.compile(r"(?!\.)[\w.\- ]+(?:/(?!\.)[\w.\- ]+)*")


def as_key(key: str) -> str:
    """A key that MLflow accepts. If it had to change, it ends in a hash to stay unique."""
    if len(key) <= _MAX_KEY and _SAFE_KEY.fullmatch(key):
        return key
    steps = [re.sub(r"[^\w\- ]", "_", step) for step in key[: _MAX_KEY - 10].split("/") if step]
    return f"{'/'.join(steps)}-{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:8]}"


def as_value(value: object) -> str:
    """The value as text that every database accepts, cut short if it is too long."""
    text = str(value).replace("\0", "\N{REPLACEMENT CHARACTER}")  # PostgreSQL refuses NUL
    text = text.encode(errors="replace").decode()
    return text if len(text) <= _MAX_VALUE else f"{text[: _MAX_VALUE - 1]}…"


def as_values(values: Mapping[str, object]) -> dict[str, str]:
    return {as_key(key): as_value(value) for key, value in values.items()}


def as_markdown(text: str) -> str:
    """Markdown that shows `text` as it is: no links, images, emphasis or HTML."""
    # Character references, since the UI's Markdown takes a backslash before only some signs.
    signs = r"[\\`*_\[\]<>&#|~@]|:(?=\S)|(?<=www)\.|^[ \t]*[-+=]"
    return re.sub(
        signs,
        lambda sign: f"{sign[0][:-1]}&#{ord(sign[0][-1])};",
        as_value(text),
        flags=re.MULTILINE | re.IGNORECASE,
    )

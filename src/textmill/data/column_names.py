"""Finding a column by its name, whatever its case or spacing."""

import unicodedata
from collections.abc import Iterable


def match_column(wanted: str, found: Iterable[str]) -> str | None:
    """The name in `found` that equals `wanted`, or else differs only in case or spacing."""
    names = list(found)
    if wanted in names:
        return wanted
    key = plain_name(wanted)
    return next((name for name in names if plain_name(name) == key), None)


def plain_name(name: str) -> str:
    """A name in a standard form, so that `Is Spam` and `is_spam` compare as equal."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())

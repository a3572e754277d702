"""Spellings of class names: which mean the same class, and which look like mistakes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from textmill.data.cells import unescape_formula
from textmill.text.normal_forms import normal_form

_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff]")  # zero-width spaces and direction marks
_PUNCTUATION = re.compile(r"""[\s.,;:!?'"_。-]""")  # not + or #, which tell C from C++ and C#
_TYPO_SIMILARITY = 0.8  # by difflib: one wrong letter in five, or one missing in three
_TYPO_RARITY = 5  # a typo has at most a fifth of the rows of the class that was meant
_MOST_COMPARED = 100  # of the rarest classes, since each is compared with every other
_MOST_NOTES = 10


def fold(name: str) -> str:
    """A name without its differences in case, spacing and Unicode form or width."""
    return " ".join(_INVISIBLE.sub("", normal_form("NFKC", name)).casefold().split())


def choose_spellings(uses: Counter[str], known: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The class for each spelling, and a note for each class that was respelled.

    A class is spelled as in `known`, or else in its commonest way. It loses fastText's prefix, and
    the apostrophe that guards a formula in a CSV file.
    """
    # A stored model may hold two classes that differ only in spacing or width. They stay apart.
    by_case = {_fold_case(name): name for name in known}
    by_fold = {fold(name): name for name in known}
    variants = defaultdict(list)
    for name in sorted(uses, key=lambda name: (-uses[name], name)):
        tidy = " ".join(unescape_formula(name).split()).removeprefix("__label__") or name
        chosen = by_case.get(_fold_case(name)) or by_case.get(_fold_case(tidy))
        variants[chosen or by_fold.setdefault(fold(tidy), tidy)].append(name)
    notes = [
        f"Read {', '.join(map(repr, others[:5]))} as the class {chosen!r}."
        for chosen, names in variants.items()
        if (others := [name for name in names if name != chosen])
    ]
    spellings = {name: chosen for chosen, names in variants.items() for name in names}
    return spellings, notes[:_MOST_NOTES]


def suspect_classes(sizes: Mapping[str, int]) -> list[str]:
    """A note for each class that looks like a typo, or like a mark for "no label"."""
    notes = []
    if "-1" in sizes and set(sizes) != {"-1", "1"}:
        notes.append(
            f"The label '-1' (on {sizes['-1']:,} rows) was read as a class, but it often means "
            "unlabelled. If it does here, give --set 'class_names={-1: \"\"}'."
        )
    for name in sorted(sizes, key=lambda name: (sizes[name], name))[:_MOST_COMPARED]:
        if meant := _likely_meant(name, sizes):
            notes.append(
                f"The class {name!r} looks like {meant!r} ({sizes[name]:,} and {sizes[meant]:,} "
                "rows). If they are one class, correct the data or merge them with `class_names`."
            )
    return notes[:_MOST_NOTES]


def _likely_meant(name: str, sizes: Mapping[str, int]) -> str | None:
    """A commoner class that differs only in punctuation, or a far commoner one spelled alike."""
    if name.endswith(".0") and name[:-2] in sizes:
        return name[:-2]
    letters = _PUNCTUATION.sub("", name).casefold()
    if sum(map(str.isalpha, letters)) < 2:  # -1 and 1, or A- and A, are different classes
        return None
    alike = {}
    for other, size in sizes.items():
        if (size, other) <= (sizes[name], name) or abs(len(other) - len(name)) > 3:
            continue
        theirs = _PUNCTUATION.sub("", other).casefold()
        if theirs == letters:
            return other
        same_digits = re.findall(r"\d", theirs) == re.findall(r"\d", letters)
        if size >= _TYPO_RARITY * sizes[name] and same_digits:
            alike[theirs] = other
    close = get_close_matches(letters, alike, n=1, cutoff=_TYPO_SIMILARITY)
    return alike[close[0]] if close else None


def _fold_case(name: str) -> str:
    return normal_form("NFC", name).strip().casefold()

"""Label cells that join several classes, as in `billing|refund`.

A separator is recognised by the cells around it: `a|b` is two classes if `a` and `b` also occur
alone. `Paris, France` stays one class, because its parts never do.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from textmill.data.labels.class_names import fold
from textmill.errors import InputError

_USUAL = ("|", ";#", ";", ",", "#", "\n", "、", "，", "；", "،")
# These are common inside a class's name too, so they are never used without asking.
_UNUSUAL = ("/", "+", "&", ":", " ")
JOINING_HASH = r"(?<=\S)#(?=[^#\s])"  # the # in `C#` or `issue #4` separates nothing
_PATTERNS = {"#": JOINING_HASH, "\\n": "\n"}  # the second is a line break, as typed in a shell
_DECIMAL = re.compile(r"-?\d+,(0+|50?|[27]5)")
_SAMPLE_CELLS = 5_000
_FEWEST_JOINED_SHARE = 0.01  # of the rows; fewer may be slips in a single-label column
_FEWEST_ROWS_TOGETHER = 3


def split_cells(cells: Counter[str], separator: str, known: Sequence[str]) -> dict[str, list[str]]:
    """The class names in each cell. A name that holds the separator stays whole.

    Such a name is one in `known`, or one like `Fees, charges` whose parts only occur together.
    """
    pattern = re.compile(_PATTERNS.get(separator) or re.escape(separator))
    pieces = {cell: pattern.split(cell.strip()) for cell in cells}
    whole = {pair for name in known for pair in pairwise(map(fold, pattern.split(name)))}
    if separator == ",":
        whole |= _inseparable_pairs(pieces, cells, set(map(fold, known)))
    names = {}
    for cell, parts in pieces.items():
        found = parts[:1]
        for before, part in pairwise(parts):
            if (fold(before), fold(part)) in whole:
                found[-1] += separator + part
            else:
                found.append(part)
        names[cell] = [name.strip() for name in found if name.strip()]
    return names


def find_separator(cells: Counter[str], known: Sequence[str], multilabel: bool) -> str | None:
    """The character that joins classes in these cells, or None if each cell is one class.

    Raises `InputError` if the cells could be read either way. `multilabel` says that the job is
    already known to be so, and then less evidence is needed.
    """
    cells = Counter(dict(cells.most_common(_SAMPLE_CELLS)))
    certain, doubtful = {}, {}
    for separator in (*_USUAL, *_UNUSUAL):
        if not any(separator in cell for cell in cells):
            continue
        parts = split_cells(cells, separator, known)
        names = {cell: set(map(fold, each)) for cell, each in parts.items()}
        joined = [cell for cell in cells if len(names[cell]) > 1]
        alone = set(map(fold, known)).union(*(each for each in names.values() if len(each) == 1))
        uses = Counter(name for each in set(map(frozenset, names.values())) for name in each)
        # Joined cells whose parts all occur alone, and those whose parts all occur in other cells.
        proven = [cell for cell in joined if names[cell] <= alone]
        likely = [c for c in joined if all(uses[n] > 1 or n in alone for n in names[c])]
        mostly_likely = bool(likely) and 2 * _rows(likely, cells) >= _rows(joined, cells)
        common = _rows(joined, cells) >= _FEWEST_JOINED_SHARE * cells.total()
        # In `Salem, OR` and `Portland, ME`, no part stands alone and each keeps to its side.
        swapping = _swapping_names(parts)
        if not swapping and all(names[cell].isdisjoint(alone) for cell in joined):
            continue
        if separator in _UNUSUAL:
            if len(proven) > 2 and mostly_likely:
                doubtful[separator] = proven[0]
        elif all(map(_DECIMAL.fullmatch, joined)):  # such as the rating 4,5
            if proven:
                doubtful[separator] = proven[0]
        elif (proven and multilabel) or (len(proven) > 1 and mostly_likely and common):
            certain[separator] = len(proven)
        elif proven or mostly_likely:
            doubtful[separator] = (proven or likely)[0]
        elif len(mixed := {name for name in swapping if uses[name] > 2}) > 1:
            doubtful[separator] = next(cell for cell in joined if names[cell] & mixed)
    if certain:
        return max(certain, key=certain.__getitem__)
    for separator, cell in doubtful.items():
        raise InputError(
            f"The label {cell[:80]!r} could be one class, or several joined by {separator!r}. "
            f"Give --label-separator {separator!r} to split such labels, or "
            "--label-separator none to keep each as one class.",
            summary="The labels could be read in two ways. Set `label_separator`.",
        )
    return None


def joined_classes(classes: Sequence[str]) -> list[str]:
    """A note if some class is other classes joined by a separator."""
    names = set(map(fold, classes))
    for separator in _USUAL:
        for name in classes:
            if separator in name and names.issuperset(map(fold, name.split(separator))):
                return [
                    f"{name!r} was read as one class, but looks like several. To split such "
                    f"labels, give --label-separator {separator!r}."
                ]
    return []


def _inseparable_pairs(
    pieces: dict[str, list[str]], cells: Counter[str], known: set[str]
) -> set[tuple[str, str]]:
    """The parts around a comma and a space that never occur without each other."""
    uses: Counter[str] = Counter()
    together: Counter[tuple[str, str]] = Counter()
    for cell, parts in pieces.items():
        for part in parts:
            uses[fold(part)] += cells[cell]
        for first, second in pairwise(parts):
            together[fold(first), fold(second)] += cells[cell] * second.startswith(" ")
    return {
        pair
        for pair, rows in together.items()
        if _FEWEST_ROWS_TOGETHER <= rows == uses[pair[0]] == uses[pair[1]]
        and known.isdisjoint(pair)
    }


def _swapping_names(parts: dict[str, list[str]]) -> set[str]:
    """The names that come first in some cells and later in others, as tags do."""
    first = {fold(name) for each in parts.values() for name in each[:1]}
    later = {fold(name) for each in parts.values() for name in each[1:]}
    return first & later


def _rows(some: Iterable[str], cells: Counter[str]) -> int:
    return sum(cells[cell] for cell in some)

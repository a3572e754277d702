"""Finding a table's header among its first rows, and a wanted column among its names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# The line or sheet row where a row starts, and its cells. A blank line has no cells.
Row = tuple[int, list[str]]

_MAX_TITLE_ROWS = 30
_FIGURES = re.compile(r"[-+$€£]?\d[\d\s.,:/TZ%+-]*")  # a number, a date or a time
_NAME = re.compile(r"[^\s!?,]{1,40}( [^\s!?,]{1,40}){0,2}")
_USUAL_NAME = re.compile(
    r"(\w+_)?(text|tweet|comment|message|content|body|sentence|review|label|class|category|id)s?"
)


class Header(NamedTuple):
    """A row that names the columns. It is `certain` if more than its looks say so."""

    line: int
    cells: list[str]
    certain: bool = True


def match_column(wanted: str, found: Iterable[str]) -> str | None:
    """The name in `found` that means `wanted`: itself, or else it in another case or spacing."""
    names = list(found)
    if wanted in names:
        return wanted
    key = plain_name(wanted)
    return next((name for name in names if plain_name(name) == key), None)


def plain_name(name: str) -> str:
    """A name without the differences that people do not mean: case, spaces and underscores."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def extent(cells: Sequence[str]) -> int:
    """How many cells there are, not counting blank ones at the end."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def count_expected(cells: Iterable[str], expected: Sequence[str]) -> int:
    """How many of the expected names a row holds. `1` is a position, and no sign of a header."""
    wanted = {plain_name(name) for name in expected if not name.isdigit()}
    return len(wanted.intersection(map(plain_name, cells)))


def find_header(sample: Sequence[Row], expected: Sequence[str]) -> Header | None:
    """The header among a table's first rows, or None if they are all data."""
    rows = [row for row in sample if extent(row[1])]
    if not rows:
        return None
    return _named_header(rows, expected) or _likely_header(rows, expected)


def _named_header(rows: list[Row], expected: Sequence[str]) -> Header | None:
    matches = [count_expected(cells, expected) for _, cells in rows[:_MAX_TITLE_ROWS]]
    if not any(matches):
        return None
    position = matches.index(max(matches))
    line, cells = rows[position]
    # A lone match under rows of its own shape may be a text that happens to read "text".
    under_title = all(extent(above) < extent(cells) for _, above in rows[:position])
    return Header(line, cells) if under_title or max(matches) > 1 else None


def _likely_header(rows: list[Row], expected: Sequence[str]) -> Header | None:
    width = Counter(extent(cells) for _, cells in rows).most_common(1)[0][0]
    position = next(index for index, (_, cells) in enumerate(rows) if extent(cells) >= width)
    if position >= _MAX_TITLE_ROWS:
        return None
    line, cells = rows[position]
    below = [other for _, other in rows[position + 1 :] if other != cells]
    votes = [
        _vote(cell.strip(), [other[column].strip() for other in below if column < len(other)])
        for column, cell in enumerate(cells)
    ]
    by_position = bool(expected) and all(name.isdigit() for name in expected)
    if sum(votes) > (1 if by_position else 0):
        return Header(line, cells, certain=sum(votes) > 1 or len(cells) == 1)
    repeated = position + 1 + len(below) < len(rows)
    if any(votes) or repeated or by_position or extent(cells) == 1:
        return None
    named = all(_NAME.fullmatch(cell.strip()) for cell in cells if cell.strip())
    return Header(line, cells, certain=False) if named else None


def _vote(cell: str, column: list[str]) -> int:
    """1 if a cell seems to name the column below it, -1 if it seems one of its values, else 0."""
    values = [value for value in column if value]
    if not cell:
        return 0
    if _USUAL_NAME.fullmatch(plain_name(cell)) and values.count(cell) < 2:
        return 1
    if cell in values or _FIGURES.fullmatch(cell):
        return -1
    figures = bool(values) and all(_FIGURES.fullmatch(value) for value in values)
    few_values = 0 < 4 * len(set(values)) <= len(values)
    return int(figures or (few_values and _NAME.fullmatch(cell) is not None))

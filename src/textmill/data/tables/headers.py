"""Finding a table's header among its first rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from textmill.data.column_names import plain_name

# A row's number, as a spreadsheet counts it, and its cells. A blank line has no cells.
Row = tuple[int, list[str]]

_MAX_TITLE_ROWS = 30
_FIGURE = re.compile(
    r"[-+$€£]{0,2}\d([\d\s.,:/TZ%€+-]|[eE][-+]\d|[AP]M|GMT|UTC"
    r"|Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)*"
)
_MISSING = {"na", "n/a", "nan", "null", "none", "unknown", "-", "?"}
_UNDERLINE = re.compile(r"\s*-{2,}\s*")
_LIST_SEPARATOR = re.compile(r"\s*[,;|#]\s*")
_NAME = re.compile(r"[^\s!?,]{1,40}( [^\s!?,]{1,40}){0,2}")
_USUAL_NAME = re.compile(
    r"(\w+_)?(text|tweet|comment|message|content|body|sentence|review|label|class|category|id)s?"
)


class Header(NamedTuple):
    """The row that names a table's columns."""

    number: int
    cells: list[str]
    certain: bool = True  # False for a guess, which the user is told about


def extent(cells: Sequence[str]) -> int:
    """How many cells there are, not counting blank ones at the end."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def is_figure(cell: str) -> bool:
    """Whether a cell is a number, a date or a time."""
    return _FIGURE.fullmatch(cell.strip()) is not None


def count_expected(cells: Iterable[str], expected: Sequence[str]) -> int:
    """How many of the expected names a row holds. `1` is a position, and no sign of a header."""
    wanted = {plain_name(name) for name in expected if not name.isdigit()}
    return len(wanted.intersection(map(plain_name, cells)))


def find_header(sample: Sequence[Row], expected: Sequence[str]) -> Header | None:
    """The header among a table's first rows, or None if they are all data."""
    rows = [row for row in sample if extent(row[1])]
    if not rows:
        return None
    for (number, cells), (_, below) in pairwise(rows[:_MAX_TITLE_ROWS]):
        if "Open-Ended Response" in below:  # SurveyMonkey's second header row
            return Header(number, cells)
    return _named_header(rows, expected) or _likely_header(rows, expected)


def extra_header_rows(header: list[str], below: Sequence[list[str]]) -> int:
    """How many of the rows below a header belong to it, as in the exports of survey tools."""
    for count, cells in enumerate(below[:2], 1):
        if cells[0].startswith('{"ImportId"') or "Open-Ended Response" in cells:
            return count  # Qualtrics' third header row, or SurveyMonkey's second
    if below and all(_UNDERLINE.fullmatch(cell) for cell in below[0]):  # as SQL clients print it
        return 1
    return int(len(below) > 5 and _is_second_header(below[0], header, below[1:]))


def _is_second_header(cells: list[str], header: list[str], data: Sequence[list[str]]) -> bool:
    """Whether a row has words above a column of figures, and nothing that looks like data."""
    above_figures = signs = 0
    for at, (title, cell) in enumerate(zip(header, cells, strict=False)):
        values = [row[at] for row in data if at < len(row) and row[at].strip()]
        if not cell.strip() or not values:
            continue
        if cell in values or is_figure(cell) or cell.strip().lower() in _MISSING:
            return False
        above_figures += all(map(is_figure, values))
        signs += all(map(is_figure, values)) or _has_few_values(values)
        signs += plain_name(cell).replace("_", "") == plain_name(title).replace("_", "")
    return above_figures > 0 and signs > 1


def _named_header(rows: list[Row], expected: Sequence[str]) -> Header | None:
    """The row that holds the most expected names."""
    matches = [count_expected(cells, expected) for _, cells in rows[:_MAX_TITLE_ROWS]]
    if not any(matches):
        return None
    position = matches.index(max(matches))
    number, cells = rows[position]
    # A single match below other full rows may be a text that happens to read "text".
    under_title = all(extent(above) < extent(cells) for _, above in rows[:position])
    return Header(number, cells) if under_title or max(matches) > 1 else None


def _likely_header(rows: list[Row], expected: Sequence[str]) -> Header | None:
    """The first full row, if its cells look like the names of the columns below them."""
    width = Counter(extent(cells) for _, cells in rows).most_common(1)[0][0]
    position = next(index for index, (_, cells) in enumerate(rows) if extent(cells) >= width)
    if position >= _MAX_TITLE_ROWS:
        return None
    number, cells = rows[position]
    below = [other for _, other in rows[position + 1 :] if other != cells]
    votes = [
        _vote(cell.strip(), [other[column].strip() for other in below if column < len(other)])
        for column, cell in enumerate(cells)
    ]
    # A user who names columns by number probably has no header, so more evidence is needed.
    by_position = bool(expected) and all(name.isdigit() for name in expected)
    if sum(votes) > (1 if by_position else 0):
        return Header(number, cells, certain=sum(votes) > 1 or len(cells) == 1)
    # With no evidence either way, a row of short names that occurs only once is a header.
    repeated = position + 1 + len(below) < len(rows)
    if any(votes) or repeated or by_position or extent(cells) == 1:
        return None
    named = all(_NAME.fullmatch(cell.strip()) for cell in cells if cell.strip())
    return Header(number, cells, certain=False) if named else None


def _vote(cell: str, column: list[str]) -> int:
    """1 if a cell seems to name the column below it, -1 if it seems one of its values, else 0."""
    values = [value for value in column if value]
    if not cell:
        return 0
    if _USUAL_NAME.fullmatch(plain_name(cell)) and values.count(cell) < 2:
        return 1
    if cell in values or is_figure(cell):
        return -1
    if values and all(map(is_figure, values)):
        return 1
    items = [item for value in values for item in _LIST_SEPARATOR.split(value)]
    if not _has_few_values(values) and not _has_few_values(items):
        return 0
    if set(_LIST_SEPARATOR.split(cell)) <= set(items):  # a list of labels, in a new combination
        return -1
    is_question = cell[-1] in "?:)" and not any(value[-1] == cell[-1] for value in values)
    return int(is_question or _NAME.fullmatch(cell) is not None)


def _has_few_values(values: list[str]) -> bool:
    return 0 < 4 * len(set(values)) <= len(values)

"""Recognising the totals and footers that reports add to a table.

A real text can read "Total" too, so a row must also be unlike the table's first rows, which
these functions take as `examples`.
"""

import math
import re
from collections.abc import Sequence

from textmill.data.tables.headers import extent, is_figure

MAX_ROWS = 30  # in a footer
_LONG_COLUMN = 250
_TOTAL_WORDS = ["total", "grand total", "subtotal", "sum", "count"]
_TOTAL_WORDS += ["summe", "gesamt", "totale", "totaal"]
_TOTAL = re.compile(
    rf"({'|'.join(_TOTAL_WORDS)})s?( general| rows| records)?[\s:]*(\(?\d+( \w+)?\)?)?",
    re.IGNORECASE,
)
_ROWS_WORD = re.compile(r" (rows|records|tickets|issues|responses)$", re.IGNORECASE)
_FOOTER_WORDING = re.compile(
    r"(report )?(generated|exported|printed) (by|on|at|from)\b.*\d|(copyright|©).*\d{4}"
    r"|\(?[\d,.]+ (rows?|records?)( selected| affected)?[.)]*$|page \d+ of \d+$|end of report\W*$",
    re.IGNORECASE,
)
# How a total or a footer may begin, for a test that is quicker than the patterns.
FIRST_CHARACTERS = {
    spell(word + end)[:4]
    for word in (*_TOTAL_WORDS, "report", "generated", "exported", "printed", "copyright", "page")
    for end in ("", ":")
    for spell in (str.lower, str.title, str.upper)
}


def is_total(cells: list[str], examples: Sequence[list[str]]) -> bool:
    """Whether a row is a word such as "Total", with figures that no data row would hold."""
    word = _total_word(cells)
    if word is None:
        return False
    data = [row for row in examples if _total_word(row) is None] or examples
    columns = [[cell for cell in column if cell.strip()] for column in zip(*data, strict=False)]
    if extent(cells) > len(columns):
        return False
    # A column with the same value all the way down says nothing about the row.
    rest = [
        (cell, column)
        for at, (cell, column) in enumerate(zip(cells, columns, strict=False))
        if at != word and cell.strip() and set(column) != {cell}
    ]
    is_class = sum(row[word] == cells[word] and _has_words(row, word) for row in examples) > 1
    if is_class or not all(is_figure(_ROWS_WORD.sub("", cell)) for cell, _ in rest):
        return False
    is_under_figures = bool(columns[word]) and all(map(is_figure, columns[word]))
    is_short = len(cells) < len(columns)
    return is_short or is_under_figures or any(_is_summary(*each) for each in rest)


def _total_word(cells: list[str]) -> int | None:
    """The position of the cell that says "Total", if one does."""
    return next((at for at, cell in enumerate(cells) if _TOTAL.fullmatch(cell.strip())), None)


def _has_words(cells: list[str], skipped: int) -> bool:
    return any(cell and not is_figure(cell) for at, cell in enumerate(cells) if at != skipped)


def _is_summary(figure: str, column: list[str]) -> bool:
    """Whether a figure is the count or the sum of a column, rather than one more of its values."""
    if not column or figure in column:
        return False
    if not any(map(is_figure, column)):
        return True
    try:
        value, *values = (float(re.sub(r"[^\d.eE+-]", "", cell)) for cell in [figure, *column])
    except ValueError:
        return False
    if len(values) > 2 and math.isclose(value, sum(values), rel_tol=1e-3):
        return True
    if len(set(values)) == len(values) and all(each.is_integer() for each in values):
        return False  # an id can be as large as any count or sum
    if len(values) < _LONG_COLUMN:
        return value == len(values) > 2 * max(values)
    # The examples may be only the start of the column, and all 0 if it is sorted by class.
    return value >= max(sum(map(abs, values)), _LONG_COLUMN / 10)


def could_be_footer(cells: list[str], width: int) -> bool:
    """Whether a row has too few cells for the table, or at most one that is filled."""
    return len(cells) < width or sum(bool(cell.strip()) for cell in cells) <= 1


def footer_start(last_rows: list[list[str]], width: int, examples: Sequence[list[str]]) -> int:
    """Where the footer starts among the last rows of a table, which all `could_be_footer`."""
    gap = None
    for at, cells in enumerate(last_rows):
        if not extent(cells):
            gap = at
            continue
        is_short = len(cells) < width
        is_worded = _FOOTER_WORDING.match(cells[0].strip())
        if gap is not None and (is_short or is_worded or _is_out_of_place(cells, examples)):
            return gap
        if is_worded and (is_short or _is_out_of_place(cells, examples)):
            return at
    return len(last_rows)


def _is_out_of_place(cells: list[str], examples: Sequence[list[str]]) -> bool:
    """Whether a row's only cell is a phrase, in a column of numbers, ids or single words."""
    at = extent(cells) - 1
    column = [row[at].strip() for row in examples if at < len(row) and not could_be_footer(row, 0)]
    if len(cells[at].split()) < 2 or is_figure(cells[at]) or not any(column):
        return False
    return all(is_figure(cell) or (cell.isascii() and " " not in cell) for cell in column)

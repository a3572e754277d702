"""CSV, TSV and plain text."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import pandas as pd

from textmill.config.limits import MAX_LINE_CHARACTERS
from textmill.data.files import File
from textmill.data.formulas import unescape_formulas
from textmill.data.grid import SAMPLE_ROWS, choose_header, grid_frames, single_cells
from textmill.data.headers import Header, Row, count_expected, extent
from textmill.data.tables import Reading, row_frames
from textmill.errors import InputError

_DELIMITERS = "\t;|,"  # on a tie, the one that is rarer in prose wins
_NO_DELIMITER = "\x1f"  # for a file of one column, whose commas are text


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int | None = None  # unknown while the layout is being found
    header: Header | None = None
    padded: bool = False  # a space follows each separator


def recognises(file: File, reading: Reading) -> bool:
    """Any file that no other format recognises is read as delimited text."""
    return True


def read(file: File, reading: Reading) -> Iterator[pd.DataFrame]:
    """A table with any usual separator, or a `.txt` file with one text on each line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = file.lines()
    sample = list(islice(lines, SAMPLE_ROWS + (reading.options.header or 0)))
    if not any(line.strip() for line in sample):
        raise InputError(f"{file.name} is empty.")
    lines = chain(sample, lines)
    layout = _find_layout(sample, file, reading)
    if file.suffix == ".txt" and not _is_table(layout, sample, reading):
        reading.format = "plain text"
        texts = (line.rstrip("\r\n") for line in lines)
        rows = ((number, [text] if text else []) for number, text in enumerate(texts, 1))
        return row_frames(single_cells(rows, file.name), ["1"], reading.chunk_rows)
    reading.format = "TSV" if layout.delimiter == "\t" else "CSV"
    table = _rows(lines, layout, file.name)
    frames = grid_frames(table, layout.header, layout.width or 1, file.name, reading)
    return map(unescape_formulas, frames)


def _is_table(layout: _Layout, sample: list[str], reading: Reading) -> bool:
    """Whether a `.txt` file is a table, as spreadsheets save them, rather than lines of text."""
    if reading.options.delimiter or reading.options.header:
        return True
    if layout.width == 1:
        return False
    if layout.header and count_expected(layout.header.cells, reading.expected):
        return True
    all_have_tabs = all("\t" in line for line in sample if line.strip())
    return layout.delimiter == "\t" and (all_have_tabs or layout.header is not None)


def _find_layout(sample: list[str], file: File, reading: Reading) -> _Layout:
    given = reading.options.delimiter
    if given is not None:
        given = "\t" if given.lower() in {"tab", r"\t"} else given
        if len(given) != 1 or given in '"\r\n':
            raise InputError(f"--delimiter must be one character or `tab`, not {given!r}.")
        return _try_delimiter(given, sample, file.name, reading)[1]
    tried = [_try_delimiter(mark, sample, file.name, reading) for mark in _DELIMITERS]
    (matches, regularity), layout = max(tried, key=lambda attempt: attempt[0])
    if layout.width != 1 and (matches or _splits_well(layout, regularity, sample)):
        return layout
    header = _try_delimiter(_NO_DELIMITER, sample, file.name, reading)[1].header
    tabbed = file.suffix == ".tsv" and header is None
    return _Layout("\t" if tabbed else _NO_DELIMITER, 1, header)


def _splits_well(layout: _Layout, regularity: float, sample: list[str]) -> bool:
    """Whether a separator really divides columns, rather than occurring in one column of prose."""
    if layout.header and (layout.header.certain or regularity > 0.8):
        return True
    if layout.delimiter == "\t":
        return regularity >= 0.5
    return regularity > 0.8 and not layout.padded


def _try_delimiter(
    delimiter: str, sample: list[str], name: str, reading: Reading
) -> tuple[tuple[int, float], _Layout]:
    """How well a separator fits, and the layout that it gives.

    The fit is the number of expected names in the header, and the share of rows of even width.
    """
    used = [line.rstrip() for line in sample if delimiter in line.rstrip()[:-1]]
    spaced = sum(line.count(f"{delimiter} ") >= line[:-1].count(delimiter) for line in used)
    padded = delimiter != "\t" and spaced > 0.8 * len(used)
    layout = _Layout(delimiter, padded=padded)
    rows = list(_rows(sample, layout, name))
    header = choose_header(rows, name, reading)
    start = header.number if header else 0
    body = [cells for number, cells in rows if extent(cells) and number >= start] or [[""]]
    usual = Counter(map(len, body)).most_common(1)[0][0]
    if header:
        width = extent(header.cells)
    else:
        width = max((extent(cells) for cells in body if len(cells) == usual), default=1) or 1
    even = sum(extent(cells) <= width <= len(cells) for cells in body)
    matches = count_expected(header.cells, reading.expected) if header else 0
    fit = matches, even / len(body) if max(width, usual) > 1 else 0.0
    return fit, replace(layout, width=width, header=header)


class _Lines:
    """Lines that can be read ahead, to see where a quote closes, and then put back."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self._returned: list[str] = []

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            yield line
            while self._returned:
                yield self._returned.pop()

    def ahead(self, taken: list[str]) -> Iterator[str]:
        """The lines in `taken`, and then further ones, which are added to it."""
        yield from taken
        while line := (self._returned.pop() if self._returned else next(self._lines, "")):
            taken.append(line)
            yield line

    def put_back(self, lines: list[str]) -> None:
        self._returned += reversed(lines)


def _rows(source: Iterable[str], layout: _Layout, name: str) -> Iterator[Row]:
    """The rows of a file. One row takes several lines if a quoted text holds line breaks."""
    lines = _Lines(source)
    delimiter, padded = layout.delimiter, layout.padded
    opening = f'{delimiter}"'
    for number, line in enumerate(lines, 1):
        text = line.rstrip("\r\n")
        if padded or ('"' in text and (text[0] == '"' or opening in text)):
            taken = [line]
            if (cells := _quoted_row(lines, taken, layout)) is not None:
                yield number, cells
                continue
            if _is_unclosed(text, layout, number):
                raise InputError(
                    f"Row {number} of {name} opens a quote that is not properly closed: "
                    f'{text[:80]!r}. Inside a quoted text, write each " as "". '
                    "If the file was cut short, export it again.",
                    summary="A row opens a quote that is not closed.",
                )
            lines.put_back(taken[1:])
        yield number, text.split(delimiter) if text else []


def _quoted_row(lines: _Lines, taken: list[str], layout: _Layout) -> list[str] | None:
    """The row as CSV's rules read it, or None if its quotes are only part of the text."""
    reader = csv.reader(
        lines.ahead(taken), delimiter=layout.delimiter, skipinitialspace=layout.padded, strict=True
    )
    try:
        cells = next(reader)
    except csv.Error:
        return None
    if layout.delimiter != "\t":
        return cells
    # Tweets are often saved with no quoting, so two stray quotes can look like a pair.
    width = layout.width or len(cells)
    whole_rows = [line.count("\t") + 1 >= width for line in taken if line.strip("\r\n")]
    joins_whole_rows = len(taken) > 1 and all(whole_rows[:2])
    return cells if len(cells) >= width and not joins_whole_rows else None


def _is_unclosed(text: str, layout: _Layout, number: int) -> bool:
    """Whether a line has an unpaired quote. That is an error only in the data rows of a CSV."""
    if layout.width is None or layout.delimiter in ("\t", _NO_DELIMITER):
        return False
    return text.count('"') % 2 == 1 and number > (layout.header.number if layout.header else 0)

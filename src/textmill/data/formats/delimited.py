"""CSV, TSV and plain text."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import pandas as pd

from textmill.config.limits import MAX_LINE_CHARACTERS
from textmill.data.sources.context import Reading
from textmill.data.sources.files import File
from textmill.data.tables.frames import row_frames
from textmill.data.tables.grid import SAMPLE_ROWS, choose_header, grid_frames, single_cells
from textmill.data.tables.headers import Header, Row, count_expected, extent
from textmill.errors import InputError

_BLOCK_LINES = 100
_DELIMITERS = "\t;|,"  # on a tie, the one that is rarer in prose wins
_NO_DELIMITER = "\x1f"  # for a file of one column, whose commas are text


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int | None = None  # unknown while the layout is being found
    header: Header | None = None
    padded: bool = False  # a space follows each separator


def recognises(file: File) -> bool:
    """Any file that no other format recognises is read as delimited text."""
    return True


def read(file: File) -> Iterator[pd.DataFrame]:
    """A table with any usual separator, or a `.txt` file with one text on each line."""
    reading = file.reading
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
    return grid_frames(table, layout.header, layout.width or 1, file.name, reading, typed=False)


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


def _rows(source: Iterable[str], layout: _Layout, name: str) -> Iterator[Row]:
    """The rows of a file. One row takes several lines if a quoted text holds line breaks."""
    return enumerate(chain.from_iterable(_blocks_of_rows(iter(source), layout, name)), 1)


def _blocks_of_rows(lines: Iterator[str], layout: _Layout, name: str) -> Iterator[list[list[str]]]:
    number = 1
    while block := deque(islice(lines, _BLOCK_LINES)):
        if (rows := _regular_rows(block, layout)) is None:
            rows = []
            while block:
                rows.append(_next_row(block, lines, layout, number + len(rows), name))
        yield rows
        number += len(rows)


def _regular_rows(block: deque[str], layout: _Layout) -> list[list[str]] | None:
    """The rows of a block of lines, read in one go. None if they must be read one by one."""
    delimiter, whole = layout.delimiter, "".join(block)
    if not layout.padded and '"' not in whole:
        return [text.split(delimiter) if (text := line.rstrip("\r\n")) else [] for line in block]
    if delimiter == "\t":
        return None
    try:
        return list(_csv_reader(block, layout))
    except csv.Error:
        return None


def _next_row(
    block: deque[str], later: Iterator[str], layout: _Layout, number: int, name: str
) -> list[str]:
    """Take one row from the front of the block, and from later lines if a quote goes on there."""
    taken = [block.popleft()]
    text = taken[0].rstrip("\r\n")

    def lines() -> Iterator[str]:
        yield taken[0]
        while line := (block.popleft() if block else next(later, "")):
            taken.append(line)
            yield line

    if layout.padded or text.startswith('"') or f'{layout.delimiter}"' in text:
        try:
            cells = next(_csv_reader(lines(), layout))
        except csv.Error:
            if _is_unclosed(text, layout, number):
                raise InputError(
                    f"Row {number} of {name} opens a quote that is not properly closed: "
                    f'{text[:80]!r}. Inside a quoted text, write each " as "". '
                    "If the file was cut short, export it again.",
                    summary="A row opens a quote that is not closed.",
                ) from None
        else:
            if not _has_stray_quotes(cells, taken, layout):
                return cells
        block.extendleft(reversed(taken[1:]))  # the quotes are only part of the text
    return text.split(layout.delimiter) if text else []


def _csv_reader(lines: Iterable[str], layout: _Layout) -> Iterator[list[str]]:
    return csv.reader(
        lines, delimiter=layout.delimiter, skipinitialspace=layout.padded, strict=True
    )


def _has_stray_quotes(cells: list[str], lines: list[str], layout: _Layout) -> bool:
    """Whether two unrelated quotes were read as a pair. Tweets are often saved with no quoting."""
    if layout.delimiter != "\t":
        return False
    width = layout.width or len(cells)
    whole_rows = [line.count("\t") + 1 >= width for line in lines if line.strip("\r\n")]
    return len(cells) < width or (len(lines) > 1 and all(whole_rows[:2]))


def _is_unclosed(text: str, layout: _Layout, number: int) -> bool:
    """Whether a line has an unpaired quote. That is an error only in the data rows of a CSV."""
    if layout.width is None or layout.delimiter in ("\t", _NO_DELIMITER):
        return False
    return text.count('"') % 2 == 1 and number > (layout.header.number if layout.header else 0)

"""From rows of cells to frames: what delimited files and workbooks have in common."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import pandas as pd

from textmill.config.reading import ReadOptions
from textmill.data.headers import Header, Row, extent, find_header, match_column
from textmill.errors import InputError

SAMPLE_ROWS = 500  # a layout is decided on these
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Reading:
    """What the caller asked for, and the notes on what was decided for them."""

    options: ReadOptions
    expected: Sequence[str]
    chunk_rows: int
    notes: list[str] = field(default_factory=list)

    def header_in(self, sample: Sequence[Row], name: str) -> Header | None:
        """The header where `--header` puts it, or else where it is found."""
        line = self.options.header
        if line is None:
            return find_header(sample, self.expected)
        if line == 0:
            return None
        cells = dict(sample).get(line, [])
        if not extent(cells):
            raise InputError(f"--header is {line}, but no header starts on that line of {name}.")
        return Header(line, cells)


def text_frame(columns: Mapping[str, Sequence[str]], numbers: list[int] | range) -> pd.DataFrame:
    """Columns of text, indexed by the row numbers that the user sees."""
    index = pd.Index(numbers, dtype="int64")
    try:
        return pd.DataFrame(columns, index=index, dtype="str")
    except UnicodeEncodeError:  # tweets cut short in the middle of an emoji
        whole = {
            name: [_HALF_CHARACTER.sub("\ufffd", cell) for cell in cells]
            for name, cells in columns.items()
        }
        return pd.DataFrame(whole, index=index, dtype="str")


def column_names(cells: Sequence[str], name: str, reading: Reading) -> list[str]:
    """A name of its own for each column. One with no name is named by its position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        column = cell.strip() or str(position)
        if column in names and match_column(column, reading.expected):
            raise InputError(f"{name} has two columns named {column!r}. Rename or remove one.")
        while column in names:
            column = f"{column} ({position})"
        names[column] = None
    return list(names)


def table_frames(
    rows: Iterator[Row], header: Header | None, width: int, name: str, reading: Reading
) -> Iterator[pd.DataFrame]:
    """The rows under a header, in chunks. There is always one chunk, even if it is empty."""
    if header is None:
        names = column_names([""] * width, name, reading)
        if reading.options.header is None:
            reading.notes.append(
                f"{name} has no header, so its columns are numbered from 1 and its first row is "
                "data. If it has one, give its line with --header."
            )
    else:
        names = column_names((header.cells + [""] * width)[:width], name, reading)
        _skip_to_header(rows, header, name, reading)
    body = (
        single_cells(rows, name) if width == 1 else _full_rows(rows, header, width, name, reading)
    )
    return row_frames(body, names, reading.chunk_rows)


def row_frames(rows: Iterator[Row], names: list[str], size: int) -> Iterator[pd.DataFrame]:
    """Rows that have one cell for each name, in chunks."""
    width = len(names)
    first = True
    while True:
        # One flat list: keeping a list for each row would keep the garbage collector busy.
        numbers: list[int] = []
        cells: list[str] = []
        for number, row in islice(rows, size):
            numbers.append(number)
            cells += row
        if not numbers and not first:
            return
        first = False
        yield text_frame({name: cells[at::width] for at, name in enumerate(names)}, numbers)


def single_cells(rows: Iterator[Row], name: str) -> Iterator[Row]:
    """With one column, a blank line is an empty text, unless only blank lines follow it."""
    blanks = 0
    for number, cells in rows:
        if not cells:
            blanks += 1
            continue
        if len(cells) > 1 and extent(cells) > 1:
            raise _ragged(name, number, cells, 1)
        if blanks:
            yield from ((blank, [""]) for blank in range(number - blanks, number))
            blanks = 0
        yield number, cells[:1]


def peek(rows: Iterator[Row]) -> tuple[list[Row], Iterator[Row]]:
    """The first rows, and all the rows."""
    sample = list(islice(rows, SAMPLE_ROWS))
    return sample, chain(sample, rows)


def _skip_to_header(rows: Iterator[Row], header: Header, name: str, reading: Reading) -> None:
    titles = 0
    for number, cells in rows:
        if number >= header.line:
            break
        titles += extent(cells) > 0
    if reading.options.header is None and (titles or not header.certain):
        skipped = f", and the {titles} above it skipped as a title" if titles else ""
        reading.notes.append(
            f"Line {header.line} of {name} was taken as the header{skipped}. "
            "If that is wrong, give the header's line with --header, or 0 for none."
        )


def _full_rows(
    rows: Iterator[Row], header: Header | None, width: int, name: str, reading: Reading
) -> Iterator[Row]:
    names = header.cells if header else None
    noted = False
    for row in rows:
        number, cells = row
        if not (cells and (cells[0].strip() or extent(cells))):
            continue
        if cells == names:  # exports that were joined end to end
            if not noted:
                reading.notes.append(
                    f"{name} repeats its header, first on line {number}. Repeats were skipped."
                )
            noted = True
        elif len(cells) == width:
            yield row
        elif extent(cells) <= width < len(cells):
            yield number, cells[:width]
        else:
            raise _ragged(name, number, cells, width)


def _ragged(name: str, number: int, cells: list[str], width: int) -> InputError:
    return InputError(
        f"Line {number} of {name} has {len(cells)} cell{'s' * (len(cells) != 1)} where the table "
        f"has {width}: {[cell[:40] for cell in cells[:8]]}. A text that holds the separator or a "
        "line break must be in double quotes. If the layout was misread, give --delimiter or "
        "--header."
    )

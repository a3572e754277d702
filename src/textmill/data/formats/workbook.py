"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils.escape import unescape

from textmill.data.cells import as_text
from textmill.data.headers import Row, count_expected, extent, find_header, match_column
from textmill.data.sources import File
from textmill.data.tables import Reading, peek, table_frames
from textmill.errors import InputError


def read_workbook(file: File, reading: Reading) -> Iterator[pd.DataFrame]:
    """The table on one sheet. A formula gives the value that was saved with it."""
    with file.seekable() as stream:
        try:
            if file.allowance:
                unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
                file.allowance.spend(max(0, unpacked - stream.seek(0, 2)), file.name)
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            with closing(book):
                yield from _read_sheet(_choose_sheet(book, file.name, reading), file.name, reading)
        except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
            raise InputError(f"{file.name} is not a whole xlsx workbook: {error}") from None


def _read_sheet(sheet: Any, name: str, reading: Reading) -> Iterator[pd.DataFrame]:
    sample, rows = peek(_rows(sheet))
    header = reading.header_in(sample, name)
    start = header.line if header else 0
    width = max((len(cells) for number, cells in sample if number >= start), default=0)
    if not width:
        raise InputError(f"The sheet {sheet.title!r} of {name} is empty.")
    if header:
        header = header._replace(cells=_padded(header.cells, width))
    padded = ((number, _padded(cells, width)) for number, cells in rows)
    return table_frames(padded, header, width, name, reading)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells)) if cells else cells


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would drop rows
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [unescape(value) if isinstance(value, str) else as_text(value) for value in values]
        yield number, cells[: extent(cells)]


def _choose_sheet(book: Any, name: str, reading: Reading) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if (wanted := reading.options.sheet) is not None:
        if title := match_column(wanted, titles):
            return book[title]
        raise InputError(f"{name} has no sheet {wanted!r}. Give --sheet one of {titles}.")
    if len(titles) == 1:
        return book[titles[0]]
    objectives = {title: _objective(book[title], reading) for title in titles}
    best = [title for title in titles if objectives[title] == max(objectives.values())]
    if len(best) != 1:
        raise InputError(
            f"{name} has several sheets that could be the data. Give --sheet one of {best}."
        )
    reading.notes.append(f"Of the sheets {titles} in {name}, {best[0]!r} was read (see --sheet).")
    return book[best[0]]


def _objective(sheet: Any, reading: Reading) -> tuple[int, bool, bool, bool]:
    """A sheet is the data if it alone has the expected names, or else it alone holds a table."""
    rows = [row for row in peek(_rows(sheet))[0] if row[1]]
    header = find_header(rows, reading.expected)
    matches = count_expected(header.cells, reading.expected) if header else 0
    is_table = sum(len(cells) > 1 for _, cells in rows) > 1
    return matches, bool(rows), sheet.sheet_state == "visible", is_table or matches > 0

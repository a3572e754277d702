"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from textmill.data.cells import as_text
from textmill.data.column_names import match_column
from textmill.data.sources.context import Reading
from textmill.data.sources.files import BLOCK_BYTES, File
from textmill.data.tables.grid import choose_header, grid_frames, peek
from textmill.data.tables.headers import Row, count_expected, extent, find_header
from textmill.errors import InputError

# A run of characters that Excel has escaped as UTF-16 code units: `_xD83D__xDE00_` is one emoji.
_ESCAPES = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")
_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)["']""")


def recognises(file: File) -> bool:
    """Whether the file is named as a workbook, or starts like one."""
    return file.suffix in (".xlsx", ".xlsm") or file.first_bytes().startswith(b"PK\x03\x04")


def read(file: File) -> Iterator[pd.DataFrame]:
    """The table on one sheet. A formula gives the value that was saved with it."""
    import openpyxl  # slow to import, and most files are not workbooks

    file.reading.format = "Excel workbook"
    with file.seekable() as stream:
        try:
            archive = zipfile.ZipFile(stream)
            if file.reading.limit:  # it has counted the zipped size, so add only the difference
                unpacked = sum(member.file_size for member in archive.infolist())
                file.reading.limit.count(file.name, unpacked - stream.seek(0, 2))
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            with closing(book):
                sheet = _choose_sheet(book, file.name, file.reading)
                merged = [
                    (openpyxl.utils.column_index_from_string(letters) - 1, top, bottom)
                    for letters, top, bottom in _merged_ranges(archive, sheet.title)
                ]
                rows = _filled_down(_rows(sheet), merged)
                yield from _frames(rows, sheet.title, file.name, file.reading)
        except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
            raise InputError(f"{file.name} is not a whole xlsx workbook: {error}") from None


def _frames(rows: Iterator[Row], title: str, name: str, reading: Reading) -> Iterator[pd.DataFrame]:
    sample, rows = peek(rows)
    header = choose_header(sample, name, reading)
    start = header.number if header else 0
    width = max((len(cells) for number, cells in sample if number >= start), default=0)
    if not width:
        raise InputError(f"The sheet {title!r} of {name} is empty.")
    if header:
        header = header._replace(cells=_padded(header.cells, width))
    padded = ((number, _padded(cells, width)) for number, cells in rows)
    return grid_frames(padded, header, width, name, reading, typed=True)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells)) if cells else cells


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs save a wrong sheet size, which would drop rows
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_cell_text(cell) for cell in row]
        yield number, cells[: extent(cells)]


def _cell_text(cell: Any) -> str:
    """A cell's value as text. An error, such as `#N/A`, is blank."""
    if cell.data_type == "e":
        return ""
    value = cell.value
    return _ESCAPES.sub(_unescaped, value) if isinstance(value, str) else as_text(value)


def _unescaped(escapes: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("_x|_", "", escapes[0])).decode("utf-16-be", "replace")


def _merged_ranges(archive: zipfile.ZipFile, title: str) -> set[tuple[str, int, int]]:
    """The first column, top row and bottom row of each merged range on a sheet.

    openpyxl lists these only if it loads the whole workbook into memory, so we search the XML.
    """
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(each for each in sheets if each.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    found, end = [], b""
    with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as xml:
        while block := xml.read(BLOCK_BYTES):
            found += _MERGED_RANGE.findall(end + block)
            end = block[-100:]  # a range may be split between two blocks
    return {(letters.decode(), int(top), int(bottom)) for letters, top, bottom in found}


def _filled_down(rows: Iterator[Row], merged: list[tuple[int, int, int]]) -> Iterator[Row]:
    """The rows, with a merged cell's value copied to each row that it spans, except blank rows."""
    starting: dict[int, list[tuple[int, int]]] = {}
    for column, top, bottom in merged:
        starting.setdefault(top, []).append((column, bottom))
    spanning: dict[int, tuple[str, int]] = {}  # by column: the value, and its last row
    for number, cells in rows:
        for column, (value, bottom) in spanning.items():
            if cells and value and number <= bottom:
                cells = _padded(cells, column + 1)
                cells[column] = value
        for column, bottom in starting.get(number, []):
            spanning[column] = (cells[column] if column < len(cells) else ""), bottom
        yield number, cells


def _choose_sheet(book: Any, name: str, reading: Reading) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if (wanted := reading.options.sheet) is not None:
        if title := match_column(wanted, titles):
            return book[title]
        raise InputError(f"{name} has no sheet {wanted!r}. Give --sheet one of {titles}.")
    if len(titles) == 1:
        return book[titles[0]]
    ranks = {title: _rank(book[title], reading) for title in titles}
    best = [title for title in titles if ranks[title] == max(ranks.values())]
    if len(best) != 1:
        raise InputError(
            f"{name} has several sheets that could be the data. Give --sheet one of {best}."
        )
    reading.note(f"Of the sheets {titles} in {name}, {best[0]!r} was read (see --sheet).")
    return book[best[0]]


def _rank(sheet: Any, reading: Reading) -> tuple[int, bool, bool, bool]:
    """A sort key that is highest for the sheet most likely to be the data."""
    rows = [row for row in peek(_rows(sheet))[0] if row[1]]
    header = find_header(rows, reading.expected)
    matches = count_expected(header.cells, reading.expected) if header else 0
    is_table = sum(len(cells) > 1 for _, cells in rows) > 1
    return matches, bool(rows), sheet.sheet_state == "visible", is_table or matches > 0

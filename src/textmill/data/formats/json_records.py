"""JSON Lines, a JSON array, or a JSON object that holds the rows."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import pandas as pd

from textmill.config.limits import MAX_LINE_CHARACTERS
from textmill.data.cells import as_text
from textmill.data.column_names import match_column
from textmill.data.sources.context import Reading
from textmill.data.sources.files import BLOCK_BYTES, File
from textmill.data.tables.frames import in_chunks, text_frame
from textmill.data.tables.headers import count_expected
from textmill.errors import InputError

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_NOT_SPACE = re.compile(r"\S")
# A lone object with one of these keys is a row, though it may hold a list of objects too.
_ROW_KEYS = ("text", "annotations", "responses")


def recognises(file: File) -> bool:
    """Whether the file is named as JSON, or starts like JSON and is not named as CSV."""
    if file.suffix in {".json", ".jsonl", ".ndjson", ".csv", ".tsv"}:
        return "json" in file.suffix
    return _JSON_START.match("".join(file.first_lines())) is not None


def read(file: File) -> Iterator[pd.DataFrame]:
    """The rows, with a column for each key. Bare strings and arrays get numbered columns."""
    keys: dict[str, None] = {}
    with file.text() as text:
        values = _rows(Parser(text, file.name), file.reading)
        rows = ((number, _cells(value, number, file.name)) for number, value in values)
        for chunk in in_chunks(rows, file.reading.chunk_rows, _characters):
            keys.update(dict.fromkeys(chain.from_iterable(cells for _, cells in chunk)))
            columns = {key: [cells.get(key, "") for _, cells in chunk] for key in keys}
            yield text_frame(columns, [number for number, _ in chunk])
    if not keys:
        raise InputError(f"{file.name} is empty.")


class Parser:
    """Reads JSON values one at a time, so that a file of any size fits in memory."""

    def __init__(self, text: IO[str], name: str) -> None:
        self.name = name
        self._line, self._counted = 1, 0  # the line at this position in the buffer
        self._text, self._buffer, self._at = text, "", 0
        self._decode = json.JSONDecoder().raw_decode

    def line(self) -> int:
        """The line of the next unread character."""
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def next_character(self) -> str:
        """The next character that is not white space, which stays unread. "" at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def accept(self, character: str) -> bool:
        """Read this character if it comes next, and say whether it did."""
        found = self.next_character() == character
        self._at += found
        return found

    def value(self) -> Any:
        """Read the value that starts at the character last found by `next_character`."""
        while True:
            try:
                value, self._at = self._decode(self._buffer, self._at)
            except (ValueError, RecursionError) as error:
                if len(self._buffer) - self._at > MAX_LINE_CHARACTERS:
                    raise self.error(f"or is over {MAX_LINE_CHARACTERS:,} characters") from None
                if not self._read_more():  # the value may go on in the next block
                    raise self.error(getattr(error, "msg", str(error))) from None
            else:
                return value

    def error(self, reason: str) -> InputError:
        """The error for invalid JSON at the current position."""
        return InputError(
            f"The value that starts on line {self.line()} of {self.name} is not valid JSON "
            f"({reason}). The file should hold one object on each line, or one array of objects.",
            summary="A file is not valid JSON.",
        )

    def _read_more(self) -> bool:
        more = self._text.read(max(BLOCK_BYTES, len(self._buffer) - self._at))
        self.line()  # count the lines that are about to be dropped
        self._buffer, self._at, self._counted = self._buffer[self._at :] + more, 0, 0
        return bool(more)


def _rows(parser: Parser, reading: Reading) -> Iterator[tuple[int, Any]]:
    """Each row with its number: its line in JSON Lines, or else its position from 1."""
    reading.format = "JSON"
    if parser.accept("["):
        yield from enumerate(_array_items(parser), 1)
        return
    first = True
    while parser.next_character():
        line, value = parser.line(), parser.value()
        if (
            first
            and not parser.next_character()
            and (rows := _rows_inside(value, parser.name, reading))
        ):
            yield from enumerate(rows, 1)
            return
        reading.format, first = "JSON Lines", False
        yield line, value


def _array_items(parser: Parser) -> Iterator[Any]:
    while not parser.accept("]"):
        yield parser.value()
        if not parser.accept(",") and parser.next_character() != "]":
            raise parser.error("a comma or ] is missing")
    if parser.next_character():
        raise parser.error("it follows the end of the array")


def _rows_inside(document: Any, name: str, reading: Reading) -> list[Any]:
    """The rows that a file's only object holds. There are none if it is a row itself."""
    if not isinstance(document, dict) or not document:
        return []
    # pandas saves an object of columns, each keyed by row number.
    columns = [
        list(each.values()) if isinstance(each, dict) and all(map(str.isdigit, each)) else each
        for each in document.values()
    ]
    if all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns) and any(
        isinstance(value, str) for each in columns for value in each[:1]
    ):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if any(match_column(key, document) for key in [*_ROW_KEYS, *reading.expected]):
        return []
    lists = {
        key: each
        for key, each in document.items()
        if isinstance(each, list) and each and all(isinstance(item, dict) for item in each)
    }
    keys = [key for key in lists if count_expected(lists[key][0], reading.expected)] or list(lists)
    if not keys:
        return []
    if len(keys) > 1:
        raise InputError(
            f"{name} holds several lists of rows: {keys}. Use --text to name a field that only "
            "one of them has."
        )
    reading.note(f"The rows of {name} are the items of its list {keys[0]!r}.")
    return lists[keys[0]]


def _cells(row: Any, number: int, name: str) -> dict[str, str]:
    if isinstance(row, str | list):
        row = {str(at): cell for at, cell in enumerate([row] if isinstance(row, str) else row, 1)}
    if not isinstance(row, dict):
        raise InputError(f"Row {number} of {name} must be a JSON object, not {row!r:.60}.")
    return {key: as_text(value) for key, value in row.items()}


def _characters(row: tuple[int, dict[str, str]]) -> int:
    return sum(map(len, row[1].values()))

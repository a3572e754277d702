"""The one reader. Whatever the source, a table is text as typed, indexed by its row numbers."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext

import pandas as pd

from textmill.config.reading import ReadOptions
from textmill.data.cells import as_text
from textmill.data.formats.delimited import read_delimited
from textmill.data.headers import match_column
from textmill.data.records import read_json, read_parquet
from textmill.data.source_info import SourceInfo
from textmill.data.sources import Allowance, File, locate, open_file, settled
from textmill.data.tables import Reading, column_names, text_frame
from textmill.errors import InputError
from textmill.system.environment import without_secrets

CHUNK_ROWS = 20_000
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_UNREAD_SUFFIXES = {
    ".xls",
    ".ods",
    ".numbers",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
    ".7z",
    ".tar",
    ".pdf",
}

# Chunks, each with the position and name of the file that it is from.
_Parts = Iterator[tuple[int, str, pd.DataFrame]]


def read_table(
    source: str,
    options: ReadOptions,
    *,
    expected: Sequence[str] = (),
    query: str | None = None,
    settle: bool = False,
) -> pd.DataFrame:
    """Read a path, a glob, a URL or, with `query`, a database.

    The `expected` columns help to find the header and the sheet, and come back spelled as they
    were asked for; they need not be there. With `settle`, a file that is still being written is
    not read. `attrs["files"]` lists each file's name and row count, and `attrs["notes"]` says what
    the reader decided.
    """
    reading = Reading(options, expected, CHUNK_ROWS)
    if query is None:
        parts = _file_parts(source, reading, Allowance())
    else:
        from textmill.data.formats.sql import read_query

        parts = ((0, without_secrets(source), part) for part in read_query(source, query, reading))
    chunks = []
    files: dict[int, tuple[str, int]] = {}
    held = Allowance()  # a query, a pipe or a column of repeats has no size until it is read
    with settled(source) if settle and query is None else nullcontext():
        for position, name, chunk in _aligned(parts, reading):
            held.spend(sum(int(cells.str.len().sum()) for _, cells in chunk.items()), name)
            files[position] = name, files.get(position, (name, 0))[1] + len(chunk)
            chunks.append(chunk)
    table = pd.concat(chunks).fillna("")
    if table.empty:
        raise InputError(f"{without_secrets(source)} has no rows, only columns: {list(table)}.")
    return SourceInfo("table", list(files.values()), notes=reading.notes).attach_to(table)


def read_chunks(
    source: str, options: ReadOptions, *, expected: Sequence[str] = (), rows: int = CHUNK_ROWS
) -> Iterator[pd.DataFrame]:
    """What `read_table` reads, a chunk at a time and of any size. `-` is standard input.

    A chunk's `attrs` hold its own file and the notes since the last chunk. A file that has only
    a header gives one empty chunk.
    """
    reading = Reading(options, expected, rows)
    for _, name, chunk in _aligned(_file_parts(source, reading, None), reading):
        SourceInfo("table", [(name, len(chunk))], notes=reading.notes.copy()).attach_to(chunk)
        reading.notes.clear()
        yield chunk


def as_text_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A user's DataFrame in the form that `read_table` gives, with rows numbered from 1."""
    name = "the DataFrame"
    given = [as_text(column) for column in frame.columns]
    names = column_names(given, name, Reading(ReadOptions(), given, len(frame)))
    columns = ([as_text(value) for value in cells.array] for _, cells in frame.items())
    table = text_frame(dict(zip(names, columns, strict=True)), range(1, len(frame) + 1))
    return SourceInfo("DataFrame", [(name, len(table))]).attach_to(table)


def _file_parts(source: str, reading: Reading, allowance: Allowance | None) -> _Parts:
    for position, place in enumerate(locate(source)):
        with open_file(place, source, allowance) as file:
            for chunk in _reader_for(file)(file, reading):
                yield position, file.name, chunk


def _reader_for(file: File) -> Callable[[File, Reading], Iterator[pd.DataFrame]]:
    start = file.stream.peek(64)[:64]
    if not start:
        raise InputError(f"{file.name} is empty.")
    if file.suffix in _UNREAD_SUFFIXES:
        raise InputError(
            f"{file.name} is a {file.suffix} file. Save it as CSV, TSV, JSON Lines, Parquet or "
            "xlsx, gzipped or not."
        )
    if file.suffix == ".parquet" or start.startswith(b"PAR1\x15"):
        return read_parquet
    if file.suffix == ".xlsx" or start.startswith(b"PK\x03\x04"):
        from textmill.data.formats.workbook import read_workbook

        return read_workbook
    if file.suffix in {".json", ".jsonl", ".ndjson"}:
        return read_json
    is_json = file.suffix not in {".csv", ".tsv"} and _JSON_START.match(start)
    return read_json if is_json else read_delimited


def _aligned(parts: _Parts, reading: Reading) -> _Parts:
    """Give every chunk the columns seen so far, spelled as expected or as first seen."""
    known: list[str] = []
    current = 0
    for position, name, chunk in parts:
        chunk.columns = pd.Index(_respelled(list(chunk.columns), [*reading.expected, *known]))
        if position != current:
            _compare_columns(list(chunk.columns), known, name, reading)
            current = position
        known = list(dict.fromkeys([*known, *chunk.columns]))
        yield position, name, chunk.reindex(columns=known, fill_value="")


def _respelled(names: list[str], wanted: list[str]) -> list[str]:
    spare = [name for name in names if name not in set(wanted)]
    spelling = {}
    for want in dict.fromkeys(wanted):
        if want not in names and (found := match_column(want, spare)) is not None:
            spelling[found] = want
            spare.remove(found)
    return [spelling.get(name, name) for name in names]


def _compare_columns(names: list[str], known: list[str], name: str, reading: Reading) -> None:
    differing = sorted(set(names) ^ set(known))
    if not set(names) & set(known) or set(differing) & set(reading.expected):
        raise InputError(f"{name} has the columns {names}, but the files before it have {known}.")
    if differing:
        reading.notes.append(
            f"{name} differs from the files before it in the columns {differing}, "
            "which are blank where they are absent."
        )

"""Writing tables, a chunk at a time, in the format that a file's suffix names."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import orjson
import pandas as pd

from textmill.data.cells import as_json, as_text, escape_formula
from textmill.data.output_files import open_output
from textmill.errors import InputError

# Characters that XML cannot hold, and text that looks like Excel's escape for them.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SHEET_ROWS = 1_048_575  # under the header
_SHEET_CELL_CHARACTERS = 32_767

Chunks = Iterable[pd.DataFrame]


def write_chunks(chunks: Chunks, path: Path) -> int:
    """Write a table and count its rows. The file appears whole or not at all."""
    name = path.name.lower()
    write = _WRITERS.get(Path(name.removesuffix(".gz")).suffix)
    if write is None or name.endswith(".xlsx.gz"):
        raise InputError(
            f"The name of the output, {path}, must end in one of {', '.join(_WRITERS)}. "
            "All except .xlsx may be followed by .gz."
        )
    sizes = []

    def counted() -> Iterator[pd.DataFrame]:
        for chunk in chunks:
            sizes.append(len(chunk))
            yield chunk

    with open_output(path) as stream:
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed:
                write(counted(), cast(IO[bytes], packed))
        else:
            write(counted(), stream)
    return sum(sizes)


def write_csv(chunks: Chunks, stream: IO[str], delimiter: str = ",") -> None:
    """Write CSV to an open text stream."""
    # The csv module quotes a cell that holds \r only if \r is in the line ending. So rows are
    # written with \r\n, which is then changed to \n.
    writer = csv.writer(_UnixLines(stream), delimiter=delimiter, lineterminator="\r\n")
    for position, chunk in enumerate(_with_same_columns(chunks)):
        if position == 0:
            writer.writerow(map(_csv_cell, chunk.columns))
        writer.writerows(zip(*(_csv_cells(column) for _, column in chunk.items()), strict=True))


class _UnixLines:
    """A stream that changes the \\r\\n at the end of each write to \\n."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, row: str) -> None:
        self._stream.write(f"{row[:-2]}\n")


def _csv_cells(column: pd.Series) -> list[str]:
    if column.dtype == "float64" and len(column):  # a fast path, as a row can have 1,000 scores
        listed = orjson.dumps(column.tolist()).decode()
        return listed[1:-1].replace("null", "").split(",")
    return [*map(_csv_cell, column.tolist())]


def _csv_cell(value: object) -> str:
    return escape_formula(as_text(value))


def _rows(chunk: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    return zip(*(cells.tolist() for _, cells in chunk.items()), strict=True)


def _with_same_columns(chunks: Chunks) -> Iterator[pd.DataFrame]:
    """The chunks, each with the first one's columns, for formats that have a single header."""
    columns = None
    for chunk in chunks:
        columns = chunk.columns if columns is None else columns
        if late := [name for name in chunk.columns if name not in columns]:
            raise InputError(
                f"The columns {late} first appear after the header was written. "
                "Write a .jsonl file, whose rows may differ."
            )
        yield chunk if chunk.columns.equals(columns) else chunk.reindex(columns=columns)


def _write_delimited(chunks: Chunks, stream: IO[bytes], delimiter: str) -> None:
    with io.TextIOWrapper(stream, "utf-8", newline="") as text:
        write_csv(chunks, text, delimiter)


def _json_rows(chunks: Chunks) -> Iterator[bytes]:
    for chunk in chunks:
        names = list(chunk.columns)
        for row in _rows(chunk):
            record = dict(zip(names, row, strict=True))
            yield orjson.dumps(record, default=as_json, option=orjson.OPT_NON_STR_KEYS)


def _write_json_lines(chunks: Chunks, stream: IO[bytes]) -> None:
    stream.writelines(row + b"\n" for row in _json_rows(chunks))


def _write_json_array(chunks: Chunks, stream: IO[bytes]) -> None:
    stream.write(b"[")
    for position, row in enumerate(_json_rows(chunks)):
        stream.write((b",\n" if position else b"\n") + row)
    stream.write(b"\n]\n")


def _write_parquet(chunks: Chunks, stream: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def column_type(found: pa.DataType) -> pa.DataType:
        """A column's type. If the first chunk has only nulls or empty lists, assume text."""
        if pa.types.is_list(found):
            return pa.list_(column_type(found.value_type))
        return pa.string() if pa.types.is_null(found) else found

    with ExitStack() as stack:
        writer = None
        for chunk in _with_same_columns(chunks):
            # Objects become JSON text: their keys may differ from row to row.
            columns = {
                str(name): cells.map(_parquet_value) if cells.dtype == object else cells
                for name, cells in chunk.items()
            }
            table = pa.table(columns)
            if writer is None:
                schema = pa.schema([(each.name, column_type(each.type)) for each in table.schema])
                writer = stack.enter_context(parquet.ParquetWriter(stream, schema))
            writer.write_table(table.cast(writer.schema))
        if writer is None:
            parquet.write_table(pa.table({}), stream)


def _parquet_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [as_text(item) for item in value]
    return as_text(value) if isinstance(value, dict) else value


def _write_workbook(chunks: Chunks, stream: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: object) -> object:
        text = as_text(value)
        if text and isinstance(value, int | float) and "inf" not in text:
            return value
        text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(text) > _SHEET_CELL_CHARACTERS:
            raise _too_big_for_a_sheet(f"{_SHEET_CELL_CHARACTERS:,} characters in a cell")
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # even if it starts with =
        return written

    book = Workbook(write_only=True)
    count = 0
    with closing(book.create_sheet("textmill")) as sheet:
        for position, chunk in enumerate(_with_same_columns(chunks)):
            if position == 0:
                sheet.append([cell(name) for name in chunk.columns])
            count += len(chunk)
            if count > _SHEET_ROWS:
                raise _too_big_for_a_sheet(f"{_SHEET_ROWS:,} rows")
            for row in _rows(chunk):
                sheet.append([cell(value) for value in row])
    book.save(stream)


def _too_big_for_a_sheet(limit: str) -> InputError:
    return InputError(f"A workbook holds at most {limit}. Write .csv, .jsonl or .parquet instead.")


_WRITERS: dict[str, Callable[[Chunks, IO[bytes]], None]] = {
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json_array,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}

"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from textmill.data.cells import as_text
from textmill.data.sources.context import SizeLimit
from textmill.data.sources.files import File
from textmill.data.tables.frames import column_names, row_frames
from textmill.errors import InputError

# Parquet stores a repeated text once, so a file's size says nothing of its rows' size. Only a
# small batch is sure to fit in memory.
_BATCH_ROWS = 100


def recognises(file: File) -> bool:
    """Whether the file is named as Parquet, or starts like it."""
    return file.suffix == ".parquet" or file.first_bytes().startswith(b"PAR1\x15")


def read(file: File) -> Iterator[pd.DataFrame]:
    """The rows, without the index that pandas may have saved with them."""
    file.reading.format = "Parquet"
    with file.seekable() as stream:
        try:
            table = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            kept = [name for name in table.schema_arrow.names if "__index_level_" not in name]
            if file.reading.limit:
                _count_size(table, kept, file.name, file.reading.limit, stream.seek(0, 2))
            rows = (
                row
                for columns in _batches(table, kept)
                for row in zip(*map(_texts, columns), strict=True)
            )
            names = column_names(kept, file.name, file.reading)
            yield from row_frames(enumerate(rows, 1), names, file.reading.chunk_rows)
        except pa.ArrowException as error:
            raise InputError(f"{file.name} is not a whole Parquet file: {error}") from None


def _count_size(table: Any, kept: list[str], name: str, limit: SizeLimit, packed: int) -> None:
    """Count the unpacked rows against the limit, keeping none of them in memory."""
    limit.count(name, -packed, table.metadata.num_rows)  # the packed bytes were counted on opening
    for columns in _batches(table, kept):
        limit.count(name, sum(column.nbytes for column in columns))


def _batches(table: Any, kept: list[str]) -> Iterator[list[pa.Array]]:
    for batch in table.iter_batches(_BATCH_ROWS, columns=kept, use_threads=False):
        yield [
            column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            for column in batch.columns
        ]


def _texts(column: pa.Array) -> list[str]:
    if pa.types.is_float32(column.type):  # or 0.1 would come out as 0.10000000149
        column = column.cast(pa.string()).cast(pa.float64())
    return [value if type(value) is str else as_text(value) for value in column.to_pylist()]

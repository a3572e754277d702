"""Parquet files. The light install lacks pyarrow, so it is imported only to read one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from textmill.data.cells import TypedNumber, as_text
from textmill.data.sources.context import SizeLimit
from textmill.data.sources.files import File
from textmill.data.tables.frames import column_names, in_chunks, text_frame
from textmill.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

# Parquet stores a repeated text once, so a file's size says nothing of its rows' size. Only a
# small batch is sure to fit in memory.
_BATCH_ROWS = 250


def recognises(file: File) -> bool:
    """Whether the file is named as Parquet, or starts like it."""
    return file.suffix == ".parquet" or file.first_bytes().startswith(b"PAR1\x15")


def read(file: File) -> Iterator[pd.DataFrame]:
    """The rows, without the index that pandas may have saved with them."""
    import pyarrow as pa
    from pyarrow import parquet

    file.reading.format = "Parquet"
    with file.seekable() as stream:
        try:
            table = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            kept = [name for name in table.schema_arrow.names if "__index_level_" not in name]
            if file.reading.limit:
                _count_size(table, kept, file.name, file.reading.limit, stream.seek(0, 2))
            names, start = column_names(kept, file.name, file.reading), 1
            for chunk in _chunks(table, kept, file.reading.chunk_rows):
                columns = dict(zip(names, map(_texts, chunk.columns), strict=True))
                yield text_frame(columns, range(start, start + len(chunk)))
                start += len(chunk)
        except pa.ArrowException as error:
            raise InputError(f"{file.name} is not a whole Parquet file: {error}") from None


def _count_size(table: Any, kept: list[str], name: str, limit: SizeLimit, packed: int) -> None:
    """Count the unpacked rows against the limit, keeping none of them in memory."""
    limit.count(name, -packed, table.metadata.num_rows)  # the packed bytes were counted on opening
    for batch in _batches(table, kept, _BATCH_ROWS):
        limit.count(name, batch.get_total_buffer_size())


def _chunks(table: Any, kept: list[str], rows: int) -> Iterator["pa.Table"]:
    """Batches joined into chunks of at most `rows` rows. A file with no rows gives one chunk."""
    import pyarrow as pa

    if not table.metadata.num_rows:
        return iter([table.read(kept)])
    step = min(rows, _BATCH_ROWS)
    chunks = in_chunks(
        _batches(table, kept, step), rows // step, pa.RecordBatch.get_total_buffer_size
    )
    return map(pa.Table.from_batches, chunks)


def _batches(table: Any, kept: list[str], rows: int) -> Iterator["pa.RecordBatch"]:
    """The rows, with each repeated text at its full size."""
    import pyarrow as pa

    def decoded(column: pa.Array) -> pa.Array:
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    has_categories = any(map(pa.types.is_dictionary, table.schema_arrow.types))
    for batch in table.iter_batches(rows, columns=kept, use_threads=False):
        yield pa.record_batch(list(map(decoded, batch.columns)), kept) if has_categories else batch


def _texts(column: "pa.ChunkedArray") -> Any:
    """A column's cells as text: in Arrow if it can write them, which is much faster."""
    import pyarrow as pa

    if column.type in (pa.string(), pa.large_string()) or pa.types.is_integer(column.type):
        return column.cast(pa.large_string()).fill_null("").combine_chunks()
    if pa.types.is_float32(column.type):  # or 0.1 would come out as 0.10000000149
        column = column.cast(pa.string()).cast(pa.float64())
    values = column.to_pylist()
    if pa.types.is_float64(column.type):  # most are fractions, which need none of as_text's tests
        return [TypedNumber(each) if each and each % 1 > 0 else as_text(each) for each in values]
    return [as_text(value) for value in values]

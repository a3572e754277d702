"""The formats that name and type their own cells: JSON and Parquet."""

import json
from collections.abc import Iterator
from itertools import chain, islice

import pandas as pd
import pyarrow as pa

from textmill.data.cells import as_text
from textmill.data.sources import File
from textmill.data.tables import Reading, column_names, text_frame
from textmill.errors import InputError


def read_json(file: File, reading: Reading) -> Iterator[pd.DataFrame]:
    """JSON Lines, or one array. A key that a row lacks is blank; a bare string is column `1`."""
    values = _json_values(file.lines(reading.options.encoding), file.name)
    keys: dict[str, None] = {}
    while chunk := list(islice(values, reading.chunk_rows)):
        records = [_record(value, number, file.name) for number, value in chunk]
        keys.update(dict.fromkeys(chain.from_iterable(records)))
        columns = {key: [as_text(record.get(key)) for record in records] for key in keys}
        yield text_frame(columns, [number for number, _ in chunk])
    if not keys:
        raise InputError(f"{file.name} is empty.")


def _json_values(lines: Iterator[str], name: str) -> Iterator[tuple[int, object]]:
    first = True
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        is_array = first and line.lstrip().startswith("[")
        first = False
        try:
            value = json.loads(line + "".join(lines) if is_array else line.rstrip())
        except (ValueError, RecursionError) as error:
            at = number + getattr(error, "lineno", 1) - 1
            raise InputError(
                f"Line {at} of {name} is not valid JSON ({getattr(error, 'msg', error)}). "
                "The file must hold one object on each line, or one array of objects."
            ) from None
        if is_array:
            yield from enumerate(value, 1)
        else:
            yield number, value


def _record(value: object, number: int, name: str) -> dict[str, object]:
    if isinstance(value, dict):
        return value
    if isinstance(value, str):
        return {"1": value}
    raise InputError(f"Row {number} of {name} must be a JSON object, not {value!r:.60}.")


def read_parquet(file: File, reading: Reading) -> Iterator[pd.DataFrame]:
    """A Parquet file, a few of its rows at a time."""
    from pyarrow import parquet

    with file.seekable() as stream:
        try:
            table = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            if file.allowance:
                groups = map(table.metadata.row_group, range(table.num_row_groups))
                unpacked = sum(group.total_byte_size for group in groups)
                file.allowance.spend(max(0, unpacked - stream.seek(0, 2)), file.name)
            kept = [name for name in table.schema_arrow.names if "__index_level_" not in name]
            names = column_names(kept, file.name, reading)
            start = 1
            for batch in table.iter_batches(reading.chunk_rows, columns=kept):
                columns = dict(zip(names, map(_arrow_texts, batch.columns), strict=True))
                yield text_frame(columns, range(start, start + len(batch)))
                start += len(batch)
            if start == 1:
                yield text_frame({name: [] for name in names}, [])
        except pa.ArrowException as error:
            raise InputError(f"{file.name} is not a whole Parquet file: {error}") from None


def _arrow_texts(column: pa.Array) -> list[str]:
    if pa.types.is_float32(column.type):  # or 0.1 would come out as 0.10000000149
        column = column.cast(pa.string()).cast(pa.float64())
    return [as_text(value) for value in column.to_pylist()]

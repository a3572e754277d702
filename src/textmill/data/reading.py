"""Reading any source into a table: a DataFrame of text cells, indexed by row number."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from textmill.config.reading import ReadOptions
from textmill.data.cells import as_text
from textmill.data.chunks import Chunk, source_chunks, table_chunks
from textmill.data.column_names import match_column
from textmill.data.source_info import SourceInfo
from textmill.data.sources.context import Reading, SizeLimit
from textmill.data.sources.locations import settled
from textmill.data.tables.frames import column_names, text_frame
from textmill.data.tables.nested import flattened, with_expected_paths
from textmill.errors import InputError
from textmill.system.environment import without_secrets

CHUNK_ROWS = 20_000


def read_table(
    source: str,
    options: ReadOptions,
    *,
    expected: Sequence[str] = (),
    query: str | None = None,
    settle: bool = False,
) -> pd.DataFrame:
    """All the rows of a path, a glob, a folder, a URL or, with `query`, a database.

    The `expected` column names help to find the header and the sheet. A column that matches one
    takes its spelling, and a missing one is not an error. With `settle`, a file that is still
    being written is not read. `source_info(table)` describes what was read.
    """
    reading = Reading(options, expected, CHUNK_ROWS, limit=SizeLimit())
    name = without_secrets(source)
    if query is None:
        chunks = source_chunks(source, reading)
    else:
        from textmill.data.formats.sql import read_query  # SQLAlchemy is slow to import

        chunks = table_chunks(read_query(source, query, reading), name, reading)
    with settled(source) if settle and query is None else nullcontext():
        # The files of one export are converted together: they may annotate the same texts.
        parts = [
            _converted(_joined(list(_aligned(group, reading))), reading)
            for _, group in groupby(_within_limits(chunks), lambda chunk: chunk.export)
        ]
    whole = _joined(list(_aligned(parts, reading)))
    if whole.table.empty:
        reasons = "; ".join(f"{rows:,} {why}" for why, rows in (+reading.left_out).items())
        found = f"Left out: {reasons}" if reasons else f"Its columns are {list(whole.table)}"
        raise InputError(f"{name} has no rows. {found}.", summary="The data has no rows.")
    return _described(whole, reading.notes, dict(+reading.left_out))


def read_chunks(
    source: str, options: ReadOptions, *, expected: Sequence[str] = (), rows: int = CHUNK_ROWS
) -> Iterator[pd.DataFrame]:
    """The rows of a source of any size, for prediction, a chunk at a time. `-` is standard input.

    Unlike `read_table`, this keeps the rows whose annotations are unusable. A chunk's
    `source_info` has the notes that are new since the last chunk. A file that has only a header
    gives one empty chunk.
    """
    reading = Reading(options, expected, rows, for_prediction=True)
    chunks = (_converted(chunk, reading) for chunk in source_chunks(source, reading))
    told = 0
    for chunk in _aligned(chunks, reading):
        yield _described(chunk, reading.notes[told:], {})
        told = len(reading.notes)


def as_text_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A user's DataFrame in the form that `read_table` gives, with rows numbered from 1."""
    name = "the DataFrame"
    given = [as_text(column) for column in frame.columns]
    names = column_names(given, name, Reading(ReadOptions(), given, len(frame)))
    columns = ([as_text(value) for value in cells.array] for _, cells in frame.items())
    table = text_frame(dict(zip(names, columns, strict=True)), range(1, len(frame) + 1))
    return SourceInfo("DataFrame", [(name, len(table))]).attach_to(table)


def _within_limits(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Yield the chunks, and raise an error once they are over the size limits in memory.

    File sizes are not enough. A query or a pipe has none, and repeated cells can be stored once.
    """
    limit = SizeLimit()
    for chunk in chunks:
        size = int(chunk.table.memory_usage(index=False, deep=True).sum())
        limit.count(chunk.name, size, len(chunk.table))
        yield chunk


def _converted(chunk: Chunk, reading: Reading) -> Chunk:
    """The chunk with its nested fields as columns, and a tool's export as texts and labels."""
    table = with_expected_paths(chunk.table.reset_index(drop=True), reading)
    if chunk.export:
        table = chunk.export.convert(table, reading) if len(table) else table
        chunk = replace(chunk, format=f"{chunk.export.NAME} {chunk.format}", defines_columns=True)
    # `predict` copies its input's columns to its output, so it leaves them as they are.
    if not reading.for_prediction and ("JSON" in chunk.format or "Parquet" in chunk.format):
        whole = ["text", "label"] if chunk.export else ["text"]
        table = flattened(table, [*whole, *reading.expected])
    kept = table.index.to_numpy()
    return replace(chunk, table=table.set_axis(chunk.table.index[kept]), files=chunk.files[kept])


def _joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    columns = chunks[-1].table.columns  # after `_aligned`, the last chunk has them all
    return replace(
        chunks[0],
        table=pd.concat([chunk.table.reindex(columns=columns, fill_value="") for chunk in chunks]),
        files=np.concatenate([chunk.files for chunk in chunks]),
        format=", ".join(dict.fromkeys(chunk.format for chunk in chunks)),
        defines_columns=all(chunk.defines_columns for chunk in chunks),
    )


def _described(chunk: Chunk, notes: list[str], left_out: dict[str, int]) -> pd.DataFrame:
    """The chunk's table, with its `SourceInfo`."""
    table = chunk.table
    files = [(name, len(list(rows))) for name, rows in groupby(chunk.files.tolist())]
    defined = set(table.columns) if chunk.defines_columns else set()
    return SourceInfo(
        chunk.format,
        files or [(chunk.name, 0)],
        left_out,
        notes,
        text=match_column("text", defined),
        label=match_column("label", defined),
    ).attach_to(table)


def _aligned(chunks: Iterable[Chunk], reading: Reading) -> Iterator[Chunk]:
    """Give every chunk all the columns seen so far, spelled as expected or as first seen."""
    known: list[str] = []
    previous = None
    for chunk in chunks:
        names = _respelled(list(chunk.table.columns), [*reading.expected, *known])
        # A labelling tool leaves out empty columns, so its files need not have the same ones.
        is_same_tool = previous and chunk.export and chunk.export is previous.export
        if previous and chunk.name != previous.name and not is_same_tool:
            _compare_columns(names, known, chunk.name, reading)
        known, previous = list(dict.fromkeys([*known, *names])), chunk
        table = chunk.table.set_axis(names, axis=1).reindex(columns=known, fill_value="")
        yield replace(chunk, table=table)


def _respelled(names: list[str], wanted: list[str]) -> list[str]:
    """The names, each changed to the wanted name from which it differs only in case or spacing."""
    spare = [name for name in names if name not in set(wanted)]
    spelling = {}
    for want in dict.fromkeys(wanted):
        if want not in names and (found := match_column(want, spare)) is not None:
            spelling[found] = want
            spare.remove(found)
    return [spelling.get(name, name) for name in names]


def _compare_columns(names: list[str], known: list[str], name: str, reading: Reading) -> None:
    """Refuse a file that is not the same table as those before it, and note small differences."""
    shared, differing = set(names) & set(known), sorted(set(names) ^ set(known))
    is_unrelated = not reading.expected and 2 * len(shared) <= min(len(names), len(known))
    if not shared or is_unrelated or set(differing) & set(reading.expected):
        raise InputError(
            f"{name} has the columns {names}, but the files before it have {known}.",
            summary="The files have different columns.",
        )
    if differing:
        reading.note(
            f"{name} differs from the files before it in the columns {differing}, "
            "which are blank where they are absent."
        )

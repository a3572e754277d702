"""Building DataFrames of text from rows of cells, which every format does in the same way."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from textmill.data.cells import TypedNumber
from textmill.data.sources.context import Reading
from textmill.errors import InputError

CHUNK_CHARACTERS = 32_000_000  # a chunk of long texts ends here, however few rows it has
_ROWS_BETWEEN_SIZE_CHECKS = 100
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

Item = TypeVar("Item")


def text_frame(
    columns: Mapping[str, Sequence[str]], numbers: Sequence[int], *, typed: bool = True
) -> pd.DataFrame:
    """Columns of text, indexed by the row numbers that the user sees.

    `typed` is False for a format that has no numbers of its own, which spares a search for them.
    """
    arrays = {name: _text_array(cells, typed) for name, cells in columns.items()}
    return pd.DataFrame(arrays, index=pd.Index(np.fromiter(numbers, np.int64)), copy=False)


def _text_array(cells: Sequence[str], typed: bool) -> "pd.Index[Any]":
    try:
        texts = pd.array(cells, dtype="str")
        if isinstance(texts, pd.arrays.StringArray):  # with no pyarrow, pandas checks nothing
            "".join(cells).encode()
    except UnicodeEncodeError:  # tweets cut short in the middle of an emoji
        texts = pd.array([_LONE_SURROGATE.sub("\ufffd", cell) for cell in cells], dtype="str")
    is_arrow = hasattr(cells, "to_pylist")
    if not typed or is_arrow or TypedNumber not in set(map(type, cells)):
        return pd.Index(texts)
    # The `str` dtype would lose the mark on the cells that were real numbers.
    pairs = zip(cells, texts.tolist(), strict=True)
    mixed = [cell if type(cell) is TypedNumber else text for cell, text in pairs]
    return pd.Index(mixed, dtype="object")


def column_names(cells: Sequence[str], name: str, reading: Reading) -> list[str]:
    """A distinct name for each column. A column with no name is named by its position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        column = cell.strip() or str(position)
        if column in names and reading.expects(column):
            raise InputError(f"{name} has two columns named {column!r}. Rename or remove one.")
        while column in names:
            column = f"{column} ({position})"
        names[column] = None
    return list(names)


def row_frames(
    rows: Iterator[tuple[int, Sequence[str]]], names: list[str], size: int, *, typed: bool = True
) -> Iterator[pd.DataFrame]:
    """Rows that have one cell for each name, in chunks. With no rows, there is one empty chunk."""
    width = len(names)
    first = True
    while True:
        # One flat list: keeping a list for each row would keep the garbage collector busy.
        numbers: list[int] = []
        cells: list[str] = []
        characters = 0
        while len(numbers) < size and characters < CHUNK_CHARACTERS:
            more: list[str] = []
            for number, row in islice(rows, min(_ROWS_BETWEEN_SIZE_CHECKS, size - len(numbers))):
                numbers.append(number)
                more += row
            if not more:
                break
            cells += more
            characters += len("".join(more))
        if not numbers and not first:
            return
        first = False
        yield text_frame(
            {name: cells[at::width] for at, name in enumerate(names)}, numbers, typed=typed
        )


def in_chunks(
    items: Iterable[Item], most: int, size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Lists of at most `most` items. A list ends early once its sizes add up to a large chunk."""
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if len(chunk) == most or total > CHUNK_CHARACTERS:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk

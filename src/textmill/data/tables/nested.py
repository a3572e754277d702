"""Nested JSON fields, as columns with dotted names such as `data.text`."""

from typing import Any

import pandas as pd

from textmill.data.cells import as_score, as_text, cell_value
from textmill.data.column_names import match_column
from textmill.data.sources.context import Reading
from textmill.data.tables.frames import text_frame

_MAX_FIELDS = 100  # an object with more keys than this holds data in its keys, such as word counts


def with_columns(table: pd.DataFrame, columns: dict[str, list[Any]]) -> pd.DataFrame:
    """The table with these values, as text, added or put in place of columns of the same name."""
    cells = {name: [as_text(value) for value in values] for name, values in columns.items()}
    added = text_frame(cells, range(len(table)))
    table = table.copy(deep=False)
    for name in columns:
        table[name] = added[name].set_axis(table.index)
    return table


def with_expected_paths(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The table with a column for each expected name that is a dotted path into its cells."""
    for name in reading.expected:
        root, *path = name.split(".")
        column = match_column(root, table.columns)
        if path and column and not match_column(name, table.columns):
            values = [_follow(cell_value(cell), path) for cell in table[column].tolist()]
            if any(value is not None for value in values):
                table = with_columns(table, {name: values})
    return table


def _follow(value: Any, path: list[str]) -> Any:
    """The value at a path. In a list, a number picks one item, and a name applies to each."""
    if not path:
        return value
    if isinstance(value, dict):
        key = match_column(path[0], value)
        return None if key is None else _follow(value[key], path[1:])
    if not isinstance(value, list):
        return None
    if path[0].isdecimal():
        return _follow(value[int(path[0])], path[1:]) if int(path[0]) < len(value) else None
    found: list[Any] = []
    for item in value:
        if (inner := _follow(item, path)) is not None:
            found += inner if isinstance(inner, list) else [inner]
    return found or None


def fields_of(table: pd.DataFrame, column: str) -> dict[str, list[Any]]:
    """The values of each field, by dotted name, if every filled cell of a column is an object."""
    cells = table[column]
    if not (cells.str.startswith("{") | (cells == "")).all():
        return {}
    objects = [cell_value(cell) or {} for cell in cells.tolist()]
    if not all(isinstance(each, dict) for each in objects):
        return {}
    keys = dict.fromkeys(key for each in objects for key in each)
    if len(keys) > _MAX_FIELDS:
        return {}
    return {f"{column}.{key}": [each.get(key) for each in objects] for key in keys}


def flattened(table: pd.DataFrame, kept: list[str]) -> pd.DataFrame:
    """The table with each column of objects replaced by their fields, except those `kept`.

    Objects that hold only numbers or quoted scores stay whole, because they may be a label.
    """
    waiting = [name for name in table.columns if not match_column(name, kept)]
    while waiting:
        fields = fields_of(table, column := waiting.pop())
        values = (each for field in fields.values() for each in field)
        if any(isinstance(each, str | list | dict) and as_score(each) is None for each in values):
            new = {name: field for name, field in fields.items() if name not in table}
            table = with_columns(table.drop(columns=column), new)
            waiting += [name for name in new if not match_column(name, kept)]
    return table

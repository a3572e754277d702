"""Training on a DataFrame, which a flow receives as a Parquet file."""

import os
from decimal import Decimal
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from textmill.config.job import Job
from textmill.data.cells import TypedNumber
from textmill.data.column_names import match_column
from textmill.data.columns import infer_kind
from textmill.data.reading import as_text_frame
from textmill.data.roles import assign_roles, read_job_data
from textmill.errors import InputError

_EXACT_DIGITS = 15  # a float holds any integer of this length


def save_dataframe(frame: pd.DataFrame, path: Path) -> str:
    """Save a DataFrame as Parquet, with real numbers kept apart from text. Returns the path."""
    if not hasattr(frame, "columns"):
        raise InputError(f"train takes a path or a DataFrame, not a {type(frame).__name__}.")
    table = as_text_frame(frame)
    for name in table.columns[table.dtypes == object]:  # noqa: E721 (those with a TypedNumber)
        cells = table[name].tolist()
        if all(map(_fits_float, cells)):
            table[name] = [float(cell or "nan") for cell in cells]
        elif infer_kind(name, cells) == "number":  # a Parquet column cannot mix text and floats
            table[name] = [*map(_without_decimal_mark, cells)]
    table.attrs = {}  # pandas would try to save them
    table.to_parquet(path, index=False)
    os.utime(path, (0, 0))  # so that the reader does not wait to see if it is still being written
    return str(path)


def _fits_float(cell: str) -> bool:
    """Whether a cell is read back unchanged from a column of floats."""
    digits = cell.removeprefix("-")
    is_integer = digits.isdecimal() and len(digits) <= _EXACT_DIGITS and str(int(cell)) == cell
    return is_integer or not cell or isinstance(cell, TypedNumber)


def _without_decimal_mark(cell: str) -> str:
    """A real number in a form that either decimal mark reads alike: 1.234 becomes 1234e-3."""
    if not isinstance(cell, TypedNumber):
        return cell
    negative, digits, exponent = Decimal(cell).as_tuple()
    return f"{'-' * negative}{''.join(map(str, digits))}e{exponent}"


def label_type(frame: pd.DataFrame, job: Job) -> str:
    """The type of the DataFrame's labels, which the model will return: `int`, `bool` or `str`."""
    try:
        columns = assign_roles(read_job_data(job), job)[1].columns
    except InputError:  # its labels may all be stored ones; if not, training says what is wrong
        return "str"
    names = [str(each) for each in frame.columns]
    if len(columns) != 1 or job.class_names or not (name := match_column(columns[0], names)):
        return "str"
    labels = frame.iloc[:, names.index(name)].dropna().astype(object).infer_objects()
    return {"integer": "int", "boolean": "bool"}.get(infer_dtype(labels.convert_dtypes()), "str")

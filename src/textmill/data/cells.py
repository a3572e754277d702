"""Converting between values and the text of a table's cells."""

import ast
import json
import re
import warnings
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np

_EXACT_INTEGERS = 1e16  # past this, a float's last digits are noise
_LONGEST_LITERAL = 100_000  # characters; Python's parser is slow and needs much memory
_FORMULA = re.compile(r"(?![-+]\d+([.,]\d+)?([eE][-+]?\d+)?\Z)([\t\r]|\s*[=+\-@])")


class TypedNumber(str):
    """The text of a value that was a real number in JSON, Parquet, xlsx, SQL or Python.

    Its point is a decimal point, whichever decimal mark the text cells around it use.
    """

    __slots__ = ()


def with_decimal_comma(cell: str) -> str:
    """A real number written with a decimal comma. Any other cell is unchanged."""
    return cell.replace(".", ",") if type(cell) is TypedNumber else cell


def as_text(value: object) -> str:
    """A value as cell text, the same from every format: 3.0 is "3", and a missing value is ""."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ in {"NAType", "NaTType"}:  # by name, to avoid pandas
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float | np.floating | Decimal):
        if value != value:
            return ""
        whole = abs(float(value)) < _EXACT_INTEGERS and value == int(value)
        return str(int(value)) if whole else TypedNumber(value)
    if isinstance(value, np.datetime64):
        return as_text(value.astype("datetime64[us]").item())
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time.min:
        return value.date().isoformat()  # spreadsheets and pandas hold a date as its midnight
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=as_json)
    if isinstance(value, bytes | memoryview):
        return str(value, "utf-8", "backslashreplace")
    return str(value)


def as_json(value: object) -> object:
    """A value of a type that JSON lacks, such as a date, converted to one that it has."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return value.tolist()
    return as_text(value) or None


def cell_value(cell: str) -> Any:
    """The list or object that a cell holds, as JSON or Python prints it, or else the cell."""
    if cell.startswith(("[", "{", "(")):
        for load in (json.loads, _python_literal):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := load(cell), list | dict):
                    return value
    return cell


def as_score(value: Any) -> float | None:
    """A number from 0 to 1, which may be quoted or be true or false. None for anything else."""
    with suppress(TypeError, ValueError, OverflowError):
        score = float({"true": 1, "false": 0}.get(str(value).lower(), value))
        return score if 0 <= score <= 1 else None
    return None


def _python_literal(cell: str) -> object:
    """A Python literal's value, in JSON's types: a tuple or a set becomes a list."""
    if len(cell) > _LONGEST_LITERAL:
        return None
    with warnings.catch_warnings(action="ignore"):  # Python warns of backslashes in the text
        return json.loads(json.dumps(ast.literal_eval(cell), default=sorted))


def escape_formula(text: str) -> str:
    """A text with a leading apostrophe if a spreadsheet would run it. A number needs none."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(name: str) -> str:
    """A class's or column's name without the apostrophe that `escape_formula` added.

    This is not for texts, which may really start with an apostrophe and an @.
    """
    return name[1:] if name.startswith("'") and _FORMULA.match(name, 1) else name

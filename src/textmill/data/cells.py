"""A typed value as the text that a person would have typed for it, and a list as its items."""

import ast
import json
import warnings
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np

_EXACT_INTEGERS = 1e16  # past this, a float's last digits are noise


def as_text(value: object) -> str:
    """The one spelling of a value, whether it came from JSON, Parquet, a workbook or a database."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ in {"NAType", "NaTType"}:  # pandas', not imported
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float | np.floating | Decimal):
        if value != value:
            return ""
        whole = abs(float(value)) < _EXACT_INTEGERS and value == int(value)
        return str(int(value)) if whole else str(value)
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
    """What stands in JSON for a value that JSON has no type for."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        return value.tolist()
    return as_text(value) or None


def literal_items(cell: str) -> list[str] | None:
    """The items of a list as JSON or Python writes it."""
    for load in (json.loads, _python_literal):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(items := load(cell), list | tuple):
                return [as_text(item) for item in items]
    return None


def _python_literal(cell: str) -> object:
    with warnings.catch_warnings(action="ignore"):  # about backslashes in the user's text
        return ast.literal_eval(cell)

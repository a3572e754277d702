"""Parses `/invocations` requests (MLflow's scoring protocol) without MLflow or pandas."""

import csv
import io
from itertools import islice
from typing import Any

from pydantic import TypeAdapter

from textmill.config.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS
from textmill.serving.errors import RequestError
from textmill.serving.requests import (
    Options,
    Params,
    PredictRequest,
    check_rows,
    check_separators,
    json_object,
    to_options,
    validated,
)

FORMS = ("dataframe_records", "dataframe_split", "inputs", "instances")
PARAMS = TypeAdapter(Params)


def parse_json(body: bytes) -> PredictRequest:
    sent = json_object(body)
    forms = [form for form in FORMS if form in sent]
    if len(forms) != 1:
        raise RequestError(
            400, f"Give exactly one of {', '.join(FORMS)}. The body has {list(islice(sent, 20))}."
        )
    form, value = forms[0], sent[forms[0]]
    if form == "dataframe_split":
        rows = _from_split(value)
    elif isinstance(value, list):
        rows = _from_list(form, value)
    elif isinstance(value, dict) and form != "dataframe_records":
        rows = _from_columns(form, value)
    elif isinstance(value, str) and form != "dataframe_records":
        rows = [value]
    else:
        raise RequestError(400, f"{form} must be a list, not {value!r:.80}.")
    return PredictRequest(form, rows, to_options(validated(PARAMS, sent.get("params") or {})))


def parse_csv(body: bytes) -> PredictRequest:
    check_separators(body)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_REQUEST_BYTES))
    try:
        lines = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)
        table = list(islice(filter(None, lines), MAX_REQUEST_ROWS + 2))
    except (UnicodeDecodeError, csv.Error) as error:
        raise RequestError(400, f"The body is not valid CSV in UTF-8: {error}.") from None
    if not table:
        raise RequestError(400, "The CSV is empty. Its first line must name the columns.")
    return PredictRequest("CSV", _as_records("CSV", table[0], table[1:]), Options())


def _from_split(table: object) -> list[Any]:
    """Return the rows of a `dataframe_split` table."""
    if not isinstance(table, dict) or not isinstance(table.get("data"), list):
        raise RequestError(400, 'dataframe_split must be {"columns": [...], "data": [[...]]}.')
    columns = table.get("columns")
    if columns in (None, [0]):  # what pandas calls a column that has no name
        return _from_list("dataframe_split", table["data"])
    if not isinstance(columns, list):
        raise RequestError(400, f"dataframe_split: columns must be a list, not {columns!r:.80}.")
    rows = [
        row if isinstance(row, list) else [row] for row in table["data"][: MAX_REQUEST_ROWS + 1]
    ]
    return _as_records("dataframe_split", list(map(str, columns)), rows)


def _from_list(form: str, items: list[Any]) -> list[Any]:
    """Return the rows of a list of objects, of texts, or of one-text lists."""
    check_rows(form, len(items))
    if all(isinstance(item, dict) for item in items):
        return items
    texts = [item[0] if isinstance(item, list) and len(item) == 1 else item for item in items]
    for position, text in enumerate(texts):
        if isinstance(text, list | dict):
            raise RequestError(
                400, f"{form}[{position}]: give all texts or all objects, not {text!r:.80}."
            )
    return texts


def _from_columns(form: str, columns: dict[str, Any]) -> list[Any]:
    """Return the rows of an object that holds a list for each column, or a single row."""
    if not columns or not all(isinstance(values, list) for values in columns.values()):
        return [columns]
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1:
        raise RequestError(400, f"{form}: the columns differ in length: {sorted(lengths)}.")
    check_rows(form, lengths.pop())
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _as_records(form: str, names: list[str], rows: list[list[Any]]) -> list[dict[str, Any]]:
    """Return each row as a mapping from column name to value."""
    check_rows(form, len(rows))
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise RequestError(
                400, f"{form}: row {number} has {len(row)} values for {len(names)} columns."
            )
    return [dict(zip(names, row, strict=True)) for row in rows]

"""Argilla's exported records, nested or flattened, from versions 1 and 2."""

from typing import Any

import pandas as pd

from textmill.data.cells import cell_value
from textmill.data.exports.annotations import (
    RowAnnotations,
    as_labels,
    objects_in,
    with_labels,
    with_text,
    without,
)
from textmill.data.sources.context import Reading
from textmill.data.tables.nested import fields_of

NAME = "Argilla"
_DISCARDED = "discarded in Argilla"
_BOOKKEEPING = {"id", "status", "_server_id", "inserted_at", "updated_at", "external_id"}

# A question, an annotator's answer to it, and the status of that answer.
_Response = tuple[str, Any, Any]


def recognises(table: pd.DataFrame) -> bool:
    """Whether the columns are those of one of Argilla's layouts."""
    columns = set(table.columns)
    return (
        (columns >= {"fields", "responses"} and bool(fields_of(table.head(20), "fields")))
        or columns >= {"annotation", "annotation_agent"}
        or any(name.endswith((".responses.users", "-suggestion-metadata")) for name in columns)
    )


def convert(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The texts with the submitted responses. Suggestions and drafts are not labels."""
    questions = [
        name.removesuffix("-suggestion") for name in table.columns if name.endswith("-suggestion")
    ]
    answers = [
        name
        for name in table.columns
        if name in questions or any(part in name for part in ("responses", "suggestion"))
    ]
    nest = "fields" if "fields" in table else "inputs"
    others = [name for name in table.columns if name not in _BOOKKEEPING and name not in answers]
    fields = (
        fields_of(table, nest) if nest in table else {name: table[name].tolist() for name in others}
    )
    table = with_text(table, fields, reading)
    if reading.for_prediction:
        return table
    records = table.to_dict("records")
    rows = [_annotations(_responses(record, questions), record.get("status")) for record in records]
    only_text = [nest] if set(fields) == {f"{nest}.text"} else []
    return with_labels(without(table, [*answers, "vectors", *only_text], reading), rows, reading)


def _responses(record: dict[Any, str], questions: list[str]) -> list[_Response]:
    """A record's responses, from whichever layout it has."""
    if "annotation_agent" in record:  # version 1, text classification
        return [("label", cell_value(record["annotation"]), None)]
    nested = cell_value(record.get("responses", ""))
    by_question = nested if isinstance(nested, dict) else {}  # version 2
    by_question |= {name: cell_value(record.get(name, "")) for name in questions}  # version 1
    found = [
        (question, response.get("value"), response.get("status"))
        for question, responses in by_question.items()
        for response in objects_in(responses)
    ]
    for response in objects_in(nested):  # the server's own layout: all of one user's answers
        for question, answer in (response.get("values") or {"": {}}).items():
            found.append((question, answer.get("value"), response.get("status")))
    for column, cell in record.items():  # version 2, flattened
        if column.endswith(".responses") and isinstance(values := cell_value(cell), list):
            statuses = dict(enumerate(cell_value(record.get(f"{column}.status", "")) or []))
            question = column.removesuffix(".responses")
            found += [(question, value, statuses.get(at)) for at, value in enumerate(values)]
    return found


def _annotations(responses: list[_Response], status: str | None) -> RowAnnotations:
    submitted = [(name, value) for name, value, state in responses if state in (None, "submitted")]
    is_discarded = not submitted and any(state == "discarded" for *_, state in responses)
    if is_discarded or (status or "").lower() == "discarded":
        return _DISCARDED
    # Spans and rankings are lists of objects, and are not labels.
    return [
        {name: as_labels(value)}
        for name, value in submitted
        if value != "" and not objects_in(value)
    ]

"""doccano's exports. A zip holds one file for each annotator, and every text is in each file."""

import re

import pandas as pd

from textmill.data.cells import cell_value
from textmill.data.exports.annotations import (
    RowAnnotations,
    as_labels,
    objects_in,
    with_labels,
    without,
)
from textmill.data.labels.separators import JOINING_HASH
from textmill.data.sources.context import Reading
from textmill.errors import InputError

NAME = "doccano"
_LABEL_COLUMNS = ("cats", "label", "annotations")  # intent projects, most projects, before 1.3


def recognises(table: pd.DataFrame) -> bool:
    """Whether the columns are those of a doccano project, in any version."""
    columns = set(table.columns)
    if "id" not in columns or not columns & set(_LABEL_COLUMNS):
        return False
    if columns == {"id", "data", "label"}:
        return True
    return "text" in columns and bool(columns & {"Comments", "annotation_approver"})


def convert(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The texts with their labels. An annotator who has not labelled a text has no vote on it."""
    if "text" not in table and reading.expects("text") and not reading.expects("data"):
        table = table.rename(columns={"data": "text"})
    if reading.for_prediction:
        return table
    column = next(name for name in _LABEL_COLUMNS if name in table)
    if table[column].str.match(r'\[\[\d|.*"start_offset"').any():
        raise InputError(
            "This doccano export labels parts of texts. textmill needs a label for each whole "
            "text, from a text classification project."
        )
    texts = list(zip(table["id"], table["text" if "text" in table else "data"], strict=True))
    # With an `id` in the job, a later row replaces an earlier one, so there is nothing to vote on.
    is_voted = len(set(texts)) < len(texts) and not reading.expects("id")
    if column == "label" and not is_voted:
        return table
    rows = [_annotations(cell_value(cell)) for cell in table[column].tolist()]
    return with_labels(
        without(table, [column], reading), rows, reading, texts if is_voted else None
    )


def _annotations(value: object) -> RowAnnotations:
    if by_users := objects_in(value):
        users: dict[object, list[str]] = {}
        for each in by_users:
            users.setdefault(each.get("user"), []).extend(as_labels(each.get("label")))
        return [{"label": labels} for labels in users.values()]
    if isinstance(value, str):  # CSV joins labels with #
        value = re.split(JOINING_HASH, value)
    return [{"label": labels}] if (labels := as_labels(value)) else []

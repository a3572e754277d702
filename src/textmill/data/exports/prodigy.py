"""Prodigy's `db-out`: a row for each answer, to a list of choices or to "does this label fit?"."""

from collections import Counter
from typing import Any

import pandas as pd

from textmill.data.cells import as_text, cell_value
from textmill.data.exports.annotations import (
    DISAGREEMENT,
    REPEAT,
    RowAnnotations,
    as_labels,
    objects_in,
    with_labels,
    without,
)
from textmill.data.sources.context import Reading

NAME = "Prodigy"
_REASONS = {"reject": "rejected in Prodigy", "ignore": "ignored in Prodigy"}


def recognises(table: pd.DataFrame) -> bool:
    """Whether each text has Prodigy's `answer` about a label or a list of choices."""
    if not {"text", "answer"} <= set(table.columns) or not {"label", "accept"} & set(table.columns):
        return False
    answers = set(table["answer"].unique()) - {""}
    return bool(answers) and answers <= {"accept", *_REASONS}


def convert(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The texts with their accepted labels."""
    if reading.for_prediction:
        return table
    if reading.expects("answer"):  # the job learns to tell `accept` from `reject`
        reading.left_out[_REASONS["ignore"]] += int((table["answer"] == "ignore").sum())
        return table[table["answer"] != "ignore"]
    records = table.to_dict("records")
    texts = [(record["text"], record.get("_input_hash")) for record in records]
    asked = {record.get("label", "") for record in records} - {""}
    if "accept" not in table and len(asked) > 1:
        return with_labels(table, _accepted_labels(records, texts), reading)
    if "accept" in table:
        rows = list(map(_choices, records))
    else:
        label = "".join(asked)
        names = {"accept": label, "reject": f"not {label}"}
        reading.note(f"Only one label was asked about, so the classes are {list(names.values())}.")
        rows = [
            [{"label": [names[answer]]}] if answer in names else _REASONS.get(answer, [])
            for answer in table["answer"].tolist()
        ]
    return with_labels(without(table, ["accept", "options"], reading), rows, reading, texts)


def _choices(record: dict[Any, str]) -> RowAnnotations:
    """The chosen options. One whose id is only a number is named by its text."""
    if record["answer"] != "accept":
        return _REASONS.get(record["answer"], [])
    names = {
        as_text(option["id"]): as_text(option.get("text", option["id"]))
        for option in objects_in(cell_value(record.get("options", "")))
        if isinstance(option.get("id"), int)
    }
    chosen = as_labels(cell_value(record["accept"] or record.get("label", "")))
    return [{"label": [names.get(each, each) for each in chosen]}]


def _accepted_labels(
    records: list[dict[Any, str]], texts: list[tuple[str, str | None]]
) -> list[RowAnnotations]:
    """On each text's first accepted row, the labels that were accepted more often than rejected."""
    margins: dict[object, Counter[str]] = {text: Counter() for text in texts}
    for text, record in zip(texts, records, strict=True):
        margins[text][record["label"]] += {"accept": 1, "reject": -1}.get(record["answer"], 0)
    rows: list[RowAnnotations] = []
    for text, record in zip(texts, records, strict=True):
        if record["answer"] != "accept":
            rows.append(_REASONS.get(record["answer"], []))
        elif text not in margins:
            rows.append(REPEAT)
        else:
            accepted = list(+margins.pop(text))  # `+` keeps the positive counts
            rows.append([{"label": accepted}] if accepted else DISAGREEMENT)
    return rows

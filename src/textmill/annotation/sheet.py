"""Writes rows to a file that a person or a script fills in, and `feedback` takes back."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from textmill.annotation.known import KnownLabels
from textmill.annotation.pool import Task, id_key
from textmill.config.reading import ReadOptions
from textmill.data.labels import LabelSet
from textmill.data.reading import read_table
from textmill.data.writing import write_chunks
from textmill.errors import InputError
from textmill.feedback import columns
from textmill.feedback.records import text_id

# A spreadsheet rounds long numbers, drops leading zeros, and reads 3-4 as a date.
_SAFE_ID = re.compile(r"[1-9]\d{0,10}|[^\W\d].*|[0-9a-f-]{32,}")


def write_sheet(tasks: Sequence[Task], known: KnownLabels, path: Path) -> None:
    """Write each row's cells, a blank label, the suggestion, and what `feedback` needs."""

    def cell(labels: LabelSet) -> str | list[str]:
        return list(labels) if known.multilabel else "".join(labels)

    records = []
    for task in tasks:
        record: dict[str, object] = {**task.row.cells, columns.LABEL: ""}
        if task.current is not None:
            record[columns.CURRENT] = cell(task.current)
        record[columns.SUGGESTION] = cell(task.predicted) if task.suggestions else None
        record |= {columns.ORIGIN: task.origin, columns.ID: _id(task, known)}
        records.append(record | ({columns.SOURCE: "doubts"} if task.reason == "doubt" else {}))
    table = pd.DataFrame(records) if records else pd.DataFrame(columns=[columns.LABEL, columns.ID])
    write_chunks([table], path)


def _id(task: Task, known: KnownLabels) -> str:
    """The row's id or, if a spreadsheet could alter that or the text, one made from the text.

    With such an id, `feedback` can tell a text's own apostrophe from one that guards a formula.
    """
    row = known.with_free_id(task.row)
    is_safe = _SAFE_ID.fullmatch(row.id) and not row.text.startswith("'")
    return row.id if is_safe or task.prediction or known.has_id(row.id) else text_id(row.text)


def check_no_work_is_lost(path: Path, known: KnownLabels) -> None:
    """Refuse to write over an earlier sheet that has labels which are not stored yet."""
    try:
        table = read_table(str(path), ReadOptions()) if path.is_file() else pd.DataFrame()
    except InputError:  # it is not a table, so it is no sheet
        return
    if {columns.LABEL, columns.ID} <= set(table.columns):
        filled = table[columns.ID][table[columns.LABEL].str.strip() != ""]
        if unsaved := sum(id_key(id) not in known.done for id in filled):
            raise InputError(
                f"{path} has labels that are not stored yet ({unsaved:,}). Store them with "
                f"`textmill feedback {known.store.name} {path}`, or write to another file."
            )

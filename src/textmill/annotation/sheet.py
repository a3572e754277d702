"""Writes rows to a file that a person or a script fills in, and `feedback` takes back."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from textmill.annotation.known import KnownLabels
from textmill.annotation.pool import Task
from textmill.config.reading import ReadOptions
from textmill.data.labels import LabelSet
from textmill.data.labels.class_names import fold
from textmill.data.reading import read_table
from textmill.data.writing import write_chunks
from textmill.errors import InputError
from textmill.feedback import columns
from textmill.feedback.database import LabelStore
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


def check_no_work_is_lost(path: Path, store: LabelStore) -> None:
    """Refuse to write over an earlier sheet that has labels which are not stored yet."""
    try:
        table = read_table(str(path), ReadOptions()) if path.is_file() else pd.DataFrame()
    except InputError:  # it is not a table, so it is no sheet
        return
    if not {columns.LABEL, columns.ID} <= set(table.columns):
        return
    # Rows are matched by their texts, since `feedback --id none` stores them under other ids.
    history, stored = store.history(), defaultdict(list)
    for each in history:
        stored[_plain(each.row.text)].append(each.labels)
    layouts = {tuple(each.row.text_columns) for each in history}

    def is_stored(cells: dict[Hashable, str]) -> bool:
        texts = (_plain(" ".join(cells.get(name, "") for name in layout)) for layout in layouts)
        given = (labels for text in texts for labels in stored[text])
        typed = fold(cells[columns.LABEL])
        return not typed or any(all(fold(name) in typed for name in labels) for labels in given)

    if unsaved := sum(not is_stored(cells) for cells in table.to_dict("records")):
        raise InputError(
            f"{path} has labels that are not stored yet ({unsaved:,}). Store them with "
            f"`textmill feedback {store.name} {path}`, or write to another file."
        )


def _plain(text: str) -> str:
    """The text without what a spreadsheet, or the guard against formulas, may have changed."""
    return fold(text.replace("'", ""))

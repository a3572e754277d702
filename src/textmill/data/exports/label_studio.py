"""Label Studio's exports: a row for each task (JSON), or for each annotation (JSON-MIN, CSV)."""

from typing import Any

import pandas as pd

from textmill.data.cells import cell_value
from textmill.data.exports.annotations import (
    Annotation,
    RowAnnotations,
    as_labels,
    objects_in,
    with_labels,
    with_text,
    without,
)
from textmill.data.sources.context import Reading
from textmill.data.tables.nested import fields_of, with_columns

NAME = "Label Studio"
_CANCELLED = "skipped or cancelled in Label Studio"
_FLAT_COLUMNS = {"annotation_id", "annotator", "lead_time"}
_BOOKKEEPING = _FLAT_COLUMNS | {"id", "created_at", "updated_at", "was_cancelled", "agreement"}
_ANSWER_KEYS = ("choices", "taxonomy", "rating")  # of the controls that label a whole text


def recognises(table: pd.DataFrame) -> bool:
    """Whether the rows are tasks, annotated or not yet, or flattened annotations."""
    if set(table.columns) >= _FLAT_COLUMNS:
        return True
    is_annotated = "annotations" in table or "completions" in table
    is_new = set(table.columns) <= {"id", "data", "meta", "predictions"}
    return "data" in table and (is_annotated or is_new) and bool(fields_of(table.head(20), "data"))


def convert(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The texts with the annotators' choices. A model's predictions and drafts are not labels."""
    if set(table.columns) >= _FLAT_COLUMNS:
        return _convert_flat(table, reading)
    fields = fields_of(table, "data")
    if reading.for_prediction:
        return with_text(table, fields, reading)
    table = with_text(with_columns(table, fields), fields, reading)
    column = "completions" if "completions" in table else "annotations"
    if column in table:
        rows = [_task_annotations(cell_value(cell)) for cell in table[column].tolist()]
        table = with_labels(table, rows, reading)
    return without(table, ["data", column, "predictions", "drafts"], reading)


def _task_annotations(value: object) -> RowAnnotations:
    """A task's annotations. If some are marked as ground truth, only those count."""
    every = objects_in(value)
    kept = [each for each in every if not (each.get("was_cancelled") or each.get("skipped"))]
    kept = [each for each in kept if each.get("last_action") != "rejected"]  # by a reviewer
    if every and not kept:
        return _CANCELLED
    kept = [each for each in kept if each.get("ground_truth")] or kept
    return [_answers(objects_in(each.get("result"))) for each in kept]


def _answers(results: list[dict[str, Any]]) -> Annotation:
    answers: Annotation = {}
    for result in results:
        if labels := _chosen(result.get("value")):
            answers.setdefault(str(result.get("from_name", "label")), []).extend(labels)
    return answers


def _chosen(value: object) -> list[str]:
    """The labels in a control's value. A path in a taxonomy becomes one name: `card/lost`."""
    if isinstance(value, list):
        return [label for item in value for label in _chosen(item)]
    if not isinstance(value, dict):
        return as_labels(value)
    if "start" in value:  # it labels a part of the text
        return []
    items: object = next((value[key] for key in _ANSWER_KEYS if key in value), [])
    if not isinstance(items, list):
        return as_labels(items)
    return as_labels(["/".join(as_labels(item)) for item in items])


def _convert_flat(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """JSON-MIN and CSV, whose columns do not say which are the task's data and which answers."""
    columns = {name: table[name].tolist() for name in table.columns if name not in _BOOKKEEPING}
    marks = tuple(f'{start}{{"{key}"' for key in _ANSWER_KEYS for start in ("", "["))
    marked = [name for name in columns if table[name].str.startswith(marks).any()]
    unmarked = {name: cells for name, cells in columns.items() if name not in marked}
    table = with_text(table, unmarked, reading)
    if reading.for_prediction:
        return table
    # A single choice is written as a plain name, so it looks like any other column.
    likely = [name for name in unmarked if _could_be_answers(table, name)]
    questions = marked + [name for name in likely if not marked or reading.expects(name)]
    unannotated = table["annotation_id"] == ""
    cancelled = table.get("was_cancelled", pd.Series("", table.index)).str.lower() == "true"
    rows: list[RowAnnotations] = []
    for at, (is_blank, is_cancelled) in enumerate(zip(unannotated, cancelled, strict=True)):
        answers = {name: _chosen(cell_value(columns[name][at])) for name in questions}
        rows.append(_CANCELLED if is_cancelled else [] if is_blank else [answers])
    # Ids start again in each installation, so the same task also has the same data.
    keys = [name for name in table.columns if name == "id" or name in unmarked.keys() - likely]
    tasks = list(table[keys].itertuples(index=False)) if "id" in keys else None
    return with_labels(table, rows, reading, tasks)


def _could_be_answers(table: pd.DataFrame, column: str) -> bool:
    """Whether a column is not prose or JSON, and is blank in every task with no annotation."""
    if column == "text" or column not in table:
        return False
    cells = table[column]
    tasks = table["id"].nunique() if "id" in table else len(table)
    is_prose = cells.str.count(" ").mean() >= 2 and cells.nunique() > tasks / 2
    is_data = cells.str.startswith(("[", "{")).any() or any(cells[table["annotation_id"] == ""])
    return not (is_prose or is_data)

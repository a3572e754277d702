"""What the exports of labelling tools share: finding the text, and voting on the labels."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from textmill.data.cells import as_text
from textmill.data.sources.context import Reading
from textmill.data.tables.nested import with_columns
from textmill.errors import InputError

# One person's answers about one text: the labels that they chose for each question.
Annotation = dict[str, list[str]]
# What one row of an export holds: its annotations, or the reason why the row is left out.
RowAnnotations = list[Annotation] | str

DISAGREEMENT = "no label was chosen by more than half of its annotations"
REPEAT = "a further annotation of a text that is already counted"


def as_labels(value: object) -> list[str]:
    """One label or a list of labels, as a list of names."""
    names = map(as_text, value if isinstance(value, list) else [value])
    return [name for name in names if name.strip()]


def kept_whole(cells: list[Any]) -> list[Any]:
    """Label cells, with every name put in a list if some name could be mistaken for two."""
    if any(isinstance(cell, str) and re.search("[,;|#]", cell) for cell in cells):
        return [cell and [cell] for cell in cells]
    return cells


def objects_in(value: object) -> list[dict[str, Any]]:
    """The objects in a JSON list. Any other value has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without(table: pd.DataFrame, columns: Sequence[str], reading: Reading) -> pd.DataFrame:
    """The table without these columns, except those that the job names."""
    return table.drop(columns=[n for n in columns if not reading.expects(n)], errors="ignore")


def with_text(table: pd.DataFrame, fields: dict[str, list[Any]], reading: Reading) -> pd.DataFrame:
    """The table with a `text` column: the field named `text`, or the only field that is prose.

    Unless `text` is asked for, a flat export's columns keep the names that a champion may know.
    """
    is_flat = not any("." in name for name in fields)
    if "text" in table or ((is_flat or reading.for_prediction) and not reading.expects("text")):
        return table
    words = {
        name: sum(len(value.split()) for value in values if isinstance(value, str)) / len(table)
        for name, values in fields.items()
        if any(isinstance(value, str) for value in values)
    }
    found = [name for name in words if name.rpartition(".")[2] == "text"]
    found = found or [name for name in words if words[name] >= 3] or list(words)
    if len(found) > 1 and reading.expects("text"):
        found = [max(found, key=lambda name: words[name])]
    if len(found) != 1:
        return table
    table = with_columns(table, {"text": fields[found[0]]})
    if reading.for_prediction:
        return table
    if not found[0].endswith(".text"):
        reading.note(f"The column `text` holds the export's field {found[0]!r}.")
    return without(table, found, reading)


def with_labels(
    table: pd.DataFrame,
    rows: Sequence[RowAnnotations],
    reading: Reading,
    texts: Sequence[Hashable] | None = None,
) -> pd.DataFrame:
    """One row for each text, with a `label` column of the labels that a majority chose.

    `texts` tells which rows are about the same text, where a text can have several rows.
    """
    first_rows: dict[Hashable, int] = {}
    annotations: dict[int, list[Annotation]] = {}  # by the position of each text's first row
    for position, row in enumerate(rows):
        if isinstance(row, str):
            reading.left_out[row] += 1
            continue
        first = first_rows.setdefault(texts[position] if texts else position, position)
        annotations.setdefault(first, []).extend(row)
        reading.left_out[REPEAT] += first != position
    questions = dict.fromkeys(name for each in annotations.values() for one in each for name in one)
    cells = {name: _label_cells(name, list(annotations.values())) for name in questions}
    main = _main_question(cells, reading)
    if main and len(cells) > 1:
        reading.note(f"Of the questions {list(cells)}, the labels are the answers to {main!r}.")
    if any(len(each) > 1 for each in annotations.values()):
        reading.note(
            "Where a text has several annotations, it gets the labels that more than half of "
            "them chose."
        )
    columns = {name: each for name, each in cells.items() if name != main}
    if main:
        columns["label"] = kept_whole(cells[main])
    elif not cells and "label" not in table:
        columns["label"] = [""] * len(annotations)
    table = table.iloc[list(annotations)]
    if main and main not in columns:
        table = table.drop(columns=main, errors="ignore")
    used = [each for name, each in cells.items() if name == main or reading.expects(name)]
    agreed = [all(each[at] is not None for each in used) for at in range(len(table))]
    reading.left_out[DISAGREEMENT] += agreed.count(False)
    return with_columns(table, columns).loc[agreed]


def _label_cells(question: str, texts: list[list[Annotation]]) -> list[Any]:
    """Each text's majority labels for one question: "" if it has none yet, None if disputed."""
    # An annotation that answers only other questions has no vote on this one.
    votes = [
        [set(each.get(question, [])) for each in annotations if question in each or not each]
        for annotations in texts
    ]
    is_multilabel = any(len(vote) > 1 for each in votes for vote in each)
    cells: list[Any] = []
    for each in votes:
        cast = each if is_multilabel else [vote for vote in each if vote]
        counts = Counter(name for vote in cast for name in vote)
        chosen = sorted(name for name, count in counts.items() if 2 * count > len(cast))
        if not cast:
            cells.append("")
        elif not chosen and 2 * cast.count(set()) <= len(cast):
            cells.append(None)
        else:
            cells.append(chosen if is_multilabel else chosen[0])
    return cells


def _main_question(cells: dict[str, list[Any]], reading: Reading) -> str | None:
    """The question whose answers become the `label` column."""
    if "label" in cells:
        return "label"
    # A question that the job names keeps its own column, as its label or as a feature.
    others = [name for name in cells if not reading.expects(name)]
    if len(others) < len(cells) and not reading.expects("label"):
        return None
    # Answers that never repeat are free text, such as an annotator's remarks.
    questions = [name for name in others if _has_repeats(cells[name])] or others
    if len(questions) > 1 and set(reading.expected) <= {"text", "id"}:
        raise InputError(
            f"The export has answers to several questions: {questions}. "
            "Say which one to learn, with --label."
        )
    return questions[0] if len(questions) == 1 else None


def _has_repeats(cells: list[Any]) -> bool:
    names = [name for cell in cells for name in as_labels(cell)]
    return 2 * len(set(names)) <= len(names) > 0

"""Files of labels: reading one that someone filled in, and writing the stored labels as one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from textmill.config.limits import MAX_LABEL_CHARACTERS
from textmill.config.reading import ReadOptions
from textmill.data.cells import cell_value, unescape_formula
from textmill.data.column_names import match_column
from textmill.data.inputs import Inputs
from textmill.data.labels import LabelSet
from textmill.data.labels.class_names import fold
from textmill.data.reading import read_table
from textmill.data.roles import require_columns
from textmill.data.rows import RowInfo
from textmill.data.source_info import source_info
from textmill.data.writing import write_chunks
from textmill.errors import InputError
from textmill.feedback import columns
from textmill.feedback.file_columns import (
    NO_ID,
    ColumnFlags,
    Known,
    find_id_column,
    find_labelling,
    find_text,
    plain_ids,
)
from textmill.feedback.intake import Feedback
from textmill.feedback.records import Origin, Row, StoredLabel


@dataclass(frozen=True)
class LabelFile:
    """The labels in a file."""

    feedback: list[Feedback]
    blank: int  # rows with no label
    multilabel: bool
    text_columns: list[str]  # none if the file has only ids
    offered_classes: list[str]  # those that `label` showed in the file, so they are not new
    is_sheet: bool  # whether `textmill label` wrote the file
    notes: list[str]


def read_label_file(
    source: str, known: Known, flags: ColumnFlags, options: ReadOptions, *, sampled: bool = False
) -> LabelFile:
    """Read ids with labels, whole rows with labels, or a file that textmill wrote."""
    table = _read_table(source, known, flags, options)
    ours = [name for name in table.columns if name.startswith(columns.PREFIX)]
    id_column = find_id_column(table, known, flags)
    info = RowInfo.of(table, source_info(table), id_column)
    ids = plain_ids(table[id_column]) if id_column else [""] * len(table)

    labelling = find_labelling(table, known, flags, id_column)
    labels = labelling.read(table, options, known.classes)
    if True in labels.unclear:
        wanted = "a list of classes" if labels.multilabel else "one class"
        raise InputError(f"The label in {info.name(labels.unclear.index(True))} is not {wanted}.")
    sets = {row: each for row, each in enumerate(labels.sets) if each is not None}
    if labels.multilabel and not flags.separator:
        sets = _split_typed(sets, known.classes)

    cell_table = table.drop(columns=[*labelling.sources, *ours], errors="ignore")
    has_only_ids = len(cell_table.columns) == (0 if id_column in ours else 1)
    text = [] if any(ids) and has_only_ids else find_text(cell_table, known, flags, any(ids))
    inputs = replace(known.inputs, text=text) if known.inputs else Inputs(text)
    if text:
        _check_cells(cell_table.iloc[list(sets)], inputs, options)
    is_escaped = bool(ours) and source_info(table).format.startswith(("CSV", "TSV"))
    names, feedback = list(cell_table.columns), []
    for row, record in zip(sets, table.iloc[list(sets)].to_dict("records"), strict=True):
        cells = {name: record[name] for name in names}
        if is_escaped:
            cells = _unescaped(cells, text, ids[row])
        has_text = any(cells[name].strip() for name in text)
        if not (has_text or ids[row]):
            raise InputError(f"{source} has a label in {info.name(row)}, but no id and no text.")
        if any(len(name) > MAX_LABEL_CHARACTERS for name in sets[row]):
            raise InputError(f"The label in {info.name(row)} is too long to be a class's name.")
        whole = Row.of(cells, text, ids[row], inputs.features) if has_text else None
        is_sampled = sampled or fold(record.get(columns.ORIGIN, "")) == "sampled"
        origin: Origin = "sampled" if is_sampled else "selected"
        mended = fold(record.get(columns.SOURCE, "")) == "doubts"
        feedback.append(Feedback(sets[row], ids[row], whole, origin, mended))
    shown = [name for name in (columns.CURRENT, columns.SUGGESTION) if name in ours]
    offered = {each for name in shown for each in _offered(table[name])}
    notes = [*source_info(table).notes, *labels.notes]
    blank = len(table) - len(sets)
    return LabelFile(feedback, blank, labels.multilabel, text, sorted(offered), bool(shown), notes)


def write_label_file(labels: Sequence[StoredLabel], known: Known, path: Path) -> None:
    """Write labels with their rows, as a file that `read_label_file` takes back."""
    text, inputs = labels[0].row.text_columns, known.inputs or Inputs([])
    multilabel = known.multilabel or any(len(label.labels) != 1 for label in labels)

    def cells(row: Row) -> dict[str, str]:
        """The row's cells, with its text in the same columns as every other row's."""
        moved = {} if row.text_columns == text else dict.fromkeys(text, "") | {text[0]: row.text}
        return {**inputs.as_written(row.cells), **moved}

    records = [
        {
            **cells(each.row),
            columns.LABEL: list(each.labels) if multilabel else each.labels[0],
            columns.ID: each.row.id,
            columns.ORIGIN: each.origin,
            columns.SOURCE: each.source,
            columns.TIME: each.time.isoformat(timespec="seconds"),
        }
        for each in labels
    ]
    table = pd.DataFrame(records, dtype=object).fillna("")
    write_chunks([table], path)


def _read_table(
    source: str, known: Known, flags: ColumnFlags, options: ReadOptions
) -> pd.DataFrame:
    named = [*flags.text, *flags.label, *([flags.id] if flags.id and flags.id != NO_ID else [])]
    expected = [*named, *known.text_columns]
    expected += known.inputs.names if known.inputs else []
    sources = known.labelling.sources if known.labelling else []
    # 0/1 columns are named after classes. If those names were expected, a row with a cell such as
    # `card; urgent` could be mistaken for the header.
    expected += sources if len(sources) == 1 else []
    expected += [columns.ID, columns.ORIGIN, columns.SOURCE, columns.LABEL, "labels", "id"]
    table = read_table(source, options, expected=list(dict.fromkeys(expected)))
    if options.header is None and known.logs.find(list(table.columns)):  # the first row is data
        table = read_table(source, options.model_copy(update={"header": 0}))
    require_columns(table, named, source)
    spelled = {match_column(name, table.columns): name for name in sources if name not in named}
    table.columns = pd.Index([spelled.get(name, name) for name in table.columns])
    return table


def _check_cells(table: pd.DataFrame, inputs: Inputs, options: ReadOptions) -> None:
    """Refuse rows that training could not read, since they would stop every later training."""
    require_columns(table, inputs.names, "The model reads more than the text, but the file")
    for name in inputs.features:
        if inputs.format_of(name, options) != inputs.format_of(name):
            raise InputError(f"Write the column {name!r} as the model's own data writes it.")
    inputs.batch(table)


def _split_typed(sets: dict[int, LabelSet], classes: list[str]) -> dict[int, LabelSet]:
    """Split the cells that someone typed as `a; b`, in a column that also holds lists."""
    known = set(map(fold, classes))

    def split(name: str) -> LabelSet:
        parts = tuple(filter(None, map(str.strip, re.split("[;|,]", name))))
        return (name,) if fold(name) in known or known.isdisjoint(map(fold, parts)) else parts

    return {row: split(each[0]) if len(each) == 1 else each for row, each in sets.items()}


def _offered(cells: "pd.Series[str]") -> Iterator[str]:
    """The classes in a column that `label` wrote."""
    for cell in filter(None, cells.unique()):
        value = cell_value(cell)
        yield from map(str, value) if isinstance(value, list) else [unescape_formula(cell)]


def _unescaped(cells: dict[str, str], text: list[str], id: str) -> dict[str, str]:
    """The cells without the apostrophes that textmill wrote to guard formulas in CSV."""
    if id == Row.of(cells, text).id:  # the id matches the text as it is, so that was not escaped
        return {
            name: cell if name in text else unescape_formula(cell) for name, cell in cells.items()
        }
    return {name: unescape_formula(cell) for name, cell in cells.items()}

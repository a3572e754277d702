"""Decides which columns of a file of labels hold the id, the label and the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from textmill.config.job import Job
from textmill.data.cells import unescape_formula
from textmill.data.column_names import match_column, plain_name
from textmill.data.guessing import describe_columns, find_label, quoted
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling
from textmill.data.lineage import Lineage, read_lineage
from textmill.data.roles import assign_roles
from textmill.data.rows import id_column_by_name
from textmill.data.source_info import source_info
from textmill.errors import InputError
from textmill.feedback import columns
from textmill.feedback.database import LabelStore
from textmill.feedback.log_reader import LogReader
from textmill.store.registry import Registry

NO_ID = "none"
_ID_SAMPLE_ROWS = 20
_PREDICTION_NAME = re.compile(r"(.*_)?(pred(icted|iction)?|suggest(ed|ion)|model|old)(_.*)?")


@dataclass(frozen=True)
class Known:
    """The classes and columns that a model's champion and stored labels show, if it has any."""

    classes: list[str]
    multilabel: bool | None
    inputs: Inputs | None
    labelling: Labelling | None
    text_columns: list[str]  # of the rows that were offered for labelling
    logs: LogReader

    @classmethod
    def of(cls, registry: Registry, stored: LabelStore) -> "Known":
        classes, text = sorted(stored.known_classes()), stored.text_columns()
        versions, logs = registry.versions(stored.name), stored.logs()
        if not versions:
            multilabel = stored.is_multilabel() or (False if text else None)
            return cls(classes, multilabel, Inputs(text) if text else None, None, text, logs)
        version = registry.champion(stored.name) or versions[-1]
        model, folder = registry.load(version), registry.folder(version)
        labelling = read_lineage(folder).labelling if (folder / Lineage.kind).is_dir() else None
        return cls(
            [*model.classes, *classes], model.multilabel, model.inputs, labelling, text, logs
        )


@dataclass(frozen=True)
class ColumnFlags:
    """The columns that the user named."""

    text: Sequence[str] = ()
    label: Sequence[str] = ()
    id: str | None = None
    separator: str | None = None


def find_id_column(table: pd.DataFrame, known: Known, flags: ColumnFlags) -> str | None:
    """The column that holds logged ids, or else the one that is named like an id."""
    if given := flags.id or match_column(columns.ID, table.columns):
        return None if given == NO_ID else given
    named, sample = id_column_by_name(table), table.head(_ID_SAMPLE_ROWS)
    # Numbers may equal logged ids by chance, so a column of numbers must also be named like an id.
    candidates = {
        name: ids
        for name in sample.columns
        if (ids := set(plain_ids(sample[name])) - {""})
        and (name == named or not all(map(str.isdecimal, ids)))
    }
    logged = known.logs.find(set().union(*candidates.values())).keys()
    holding = [name for name, ids in candidates.items() if 2 * len(ids & logged) > len(ids)]
    return holding[0] if holding and named not in holding else named


def plain_ids(column: "pd.Series[str]") -> list[str]:
    """The ids, without the `.0` that pandas adds or the apostrophe that escapes a formula."""
    cells = column.str.strip().tolist()
    are_floats = all(re.fullmatch(r"(\d+\.0)?", cell) for cell in cells)
    return [cell.removesuffix(".0") if are_floats else unescape_formula(cell) for cell in cells]


def find_labelling(
    table: pd.DataFrame, known: Known, flags: ColumnFlags, id_column: str | None
) -> Labelling:
    """How to read the labels: as training did, unless they are in another column."""
    trained = known.labelling
    is_ours = columns.LABEL in table and (columns.ID in table or columns.ORIGIN in table)
    names = list(flags.label) or (
        [columns.LABEL] if is_ours else _label_columns(table, known, flags, id_column)
    )
    if trained and not is_ours and names == trained.columns and (names or trained.sources):
        separator = flags.separator or trained.separator
        return replace(trained, multilabel=known.multilabel, separator=separator)
    return Labelling(
        names,
        class_names=trained.class_names if trained and not is_ours else {},
        separator=flags.separator,
        multilabel=known.multilabel,
        vectors=None,
        blank_is_zero=None,
    )


def _label_columns(
    table: pd.DataFrame, known: Known, flags: ColumnFlags, id_column: str | None
) -> list[str]:
    """The columns that hold the labels. There are none if training's `label_rule` gives them."""
    inputs = known.inputs.names if known.inputs else []
    others = [
        name
        for name in table.columns
        if name not in (id_column, *inputs, *flags.text)
        and not name.startswith(columns.PREFIX)
        and not _PREDICTION_NAME.fullmatch(plain_name(name))
    ]
    likely = [name for name in others if _may_hold_labels(table[name], known.classes)]
    trained = known.labelling
    if trained and trained.sources and set(trained.sources) <= set(table.columns):
        chosen, sources = trained.columns, trained.sources
    elif defined := source_info(table).label:
        return [defined]
    else:
        called = [name for name in others if plain_name(name) in ("label", "labels")]
        is_pair = len(table.columns) == 2 and len(others) == 1
        chosen = sources = (called or likely or (others if is_pair else []))[:1]
    if not sources and not (id_column and known.classes):
        return _guess_roles(table, flags)[1].columns
    if not sources:
        raise InputError(
            f"Say which column holds the label, with --label. {describe_columns(table)}"
        )
    # One of two such columns is often the model's own answer, which must not pass for a label.
    first = table[sources[0]]
    if rivals := [name for name in likely if name not in sources and not table[name].equals(first)]:
        raise InputError(
            f"The labels could be in {quoted(sources)} or in {quoted(rivals)}. "
            "Say which column holds the right ones, with --label."
        )
    return chosen


def _may_hold_labels(cells: "pd.Series[str]", classes: list[str]) -> bool:
    """Whether a column holds the model's classes, or is named like a correction."""
    name = plain_name(str(cells.name))
    # `find_label` accepts any column called `label`. Rename it, so that its cells are checked.
    column = cells.to_frame("class" if name.endswith(("label", "labels")) else name)
    holds_classes = bool(classes and find_label(column, column, classes))
    return holds_classes or (name.startswith("correct") and bool(cells.str.strip().any()))


def find_text(table: pd.DataFrame, known: Known, flags: ColumnFlags, has_ids: bool) -> list[str]:
    """The columns that hold the text, or none if the rows are to be found by their ids."""
    if flags.text:
        return list(flags.text)
    for usual in (known.inputs.text if known.inputs else [], known.text_columns):
        if usual and set(usual) <= set(table.columns):
            return usual
    # Beside an id, a column of prose may well be a comment on the label.
    if has_ids and known.inputs:
        return []
    if table.columns.empty:
        raise InputError("The file has only labels. It also needs a column of ids, or of texts.")
    with_label = table.assign(**{columns.LABEL: ""})
    return _guess_roles(with_label, ColumnFlags(label=[columns.LABEL]))[0].text


def _guess_roles(table: pd.DataFrame, flags: ColumnFlags) -> tuple[Inputs, Labelling]:
    return assign_roles(table, Job(name="any", data="", text=[*flags.text], label=[*flags.label]))

"""Merges a model's stored labels into the table that it is trained on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from textmill.arrays import Array
from textmill.config.limits import MAX_TEXT_CHARACTERS
from textmill.config.reading import ReadOptions
from textmill.data.column_names import match_column
from textmill.data.dataset import stable_hashes, text_keys
from textmill.data.inputs import Inputs
from textmill.data.labels import Labels, LabelSet
from textmill.data.labels.class_names import choose_spellings
from textmill.data.rows import RowInfo
from textmill.errors import CellError, InputError

if TYPE_CHECKING:
    from textmill.feedback.records import Row, StoredLabel


@dataclass(frozen=True)
class StoredLabels:
    """What the label database holds for one model."""

    labels: Sequence["StoredLabel"] = ()  # each row's latest, from oldest to newest
    classes: Mapping[str, str] = field(default_factory=dict)  # declared, with their descriptions
    multilabel: bool = False
    text_columns: Sequence[str] = ()  # those that people read when they gave the labels

    @property
    def class_names(self) -> list[str]:
        """The classes that were declared, and those that the labels use."""
        used = (name for each in self.labels for name in each.labels)
        return list(dict.fromkeys([*self.classes, *used]))


def merge(
    table: pd.DataFrame,
    labels: Labels,
    info: RowInfo,
    inputs: Inputs,
    stored: Sequence["StoredLabel"],
    known: Sequence[str],
    options: ReadOptions,
) -> tuple[pd.DataFrame, Labels, RowInfo]:
    """The table, its labels and its `RowInfo`, with the stored labels in them.

    A stored label replaces the label of each row that has its text and its features. If no row
    has, it becomes a new row at the end. Classes are spelled as in the table, or else `known`.
    """
    file_rows, cells = (
        len(table),
        table_of([each.row for each in stored], list(table.columns), inputs),
    )
    try:
        ours = _identities(cells, inputs, options)
    except CellError as error:
        raise InputError(
            f"A stored label's row does not fit the data. {error.problem} To find its id, run "
            "`textmill feedback NAME --output FILE`. Then erase it with --delete.",
            summary="A stored label's row could not be read.",
        ) from None
    theirs = _identities(table, inputs, options)
    latest = {identity: position for position, identity in enumerate(ours.tolist())}
    added = np.array(sorted(latest[each] for each in np.setdiff1d(ours, theirs).tolist()), int)
    identities = np.concatenate([theirs, ours[added]])

    table = pd.concat([table, cells.iloc[added]])
    info = info.followed_by(RowInfo.of_stored([stored[row].row.id for row in added.tolist()]))
    sets: list[LabelSet | None] = [*labels.sets, *[None] * len(added)]
    unclear = np.array([*labels.unclear, *[False] * len(added)], bool)
    had_label = np.array([each is not None for each in sets], bool) | unclear
    given = _label_sets(stored, labels, known)
    replaced, mended = np.isin(identities, ours), np.zeros(len(table), bool)
    for row in np.flatnonzero(replaced).tolist():
        position = latest[int(identities[row])]
        sets[row], mended[row] = given[position], stored[position].source == "doubts"
        unclear[row] = not labels.multilabel and len(given[position]) != 1

    # Relabelling never changes a row's origin, so a row that the file labels stays sampled.
    drawn = ours[np.array([each.origin == "sampled" for each in stored])]
    only_stored = replaced & ~had_label
    info = replace(
        info,
        selected=only_stored & ~np.isin(identities, drawn),
        stored=replaced,
        in_file=had_label & (np.arange(len(table)) < file_rows),
        mended=mended,
    )
    return table, replace(labels, sets=sets, unclear=unclear.tolist()), info


def table_of(rows: Sequence["Row"], columns: list[str], inputs: Inputs) -> pd.DataFrame:
    """Stored or logged rows as a table with these columns. A column that a row lacks is blank."""
    layouts: dict[tuple[str, ...], dict[str, str | None]] = {}
    records = []
    for row in rows:
        if (layout := tuple(row.cells)) not in layouts:
            layouts[layout] = {name: match_column(name, layout) for name in columns}
        found = layouts[layout]
        cells = {name: row.cells[theirs] if theirs else "" for name, theirs in found.items()}
        if not all(found[name] for name in inputs.text):  # it came with other text columns
            cells |= dict.fromkeys(inputs.text, "") | {inputs.text[0]: row.text}
        records.append(inputs.as_written(cells))
    return pd.DataFrame(records, np.zeros(len(records), int), columns, "str")


def _identities(table: pd.DataFrame, inputs: Inputs, options: ReadOptions) -> Array:
    """A hash of each row's text and features, which is the same however the row was written."""
    cut = {
        name: table[name].str[: MAX_TEXT_CHARACTERS // 2 // len(inputs.text)]
        for name in inputs.text
    }
    batch = inputs.batch(table.assign(**cut), options)  # validation sets a longer text aside
    keys = text_keys(batch.texts)
    if not batch.columns:
        return keys
    values = zip(*(column.tolist() for column in batch.columns.values()), strict=True)
    return np.asarray(keys ^ stable_hashes(map(repr, values)))


def _label_sets(
    stored: Sequence["StoredLabel"], labels: Labels, known: Sequence[str]
) -> list[LabelSet]:
    """Each stored row's classes, under the names that they now have."""
    uses = Counter(name for each in stored for name in each.labels)
    names = {name: labels.labelling.current_name(name) for name in uses}
    in_file = {name for each in set(labels.sets) for name in each or ()}
    spelling, _ = choose_spellings(Counter(filter(None, names.values())), [*known, *in_file])
    return [
        tuple(sorted({spelling[names[name]] for name in each.labels if names[name]}))
        for each in stored
    ]

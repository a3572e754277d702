"""Reads a job's rows and their labels from its table, its classes file and its stored labels."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from textmill.arrays import Array, Rows
from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.inputs import Inputs
from textmill.data.labels import Labels, LabelSet
from textmill.data.labels.classes_file import read_classes
from textmill.data.lineage import Lineage
from textmill.data.roles import assign_roles, keeps_reading
from textmill.data.rows import RowInfo
from textmill.data.source_info import source_info
from textmill.data.stored_labels import StoredLabels, merge

NO_STORED_LABELS = StoredLabels()


@dataclass(frozen=True)
class LabelledRows:
    """A table whose labels have been read, before any validation."""

    job: Job
    table: pd.DataFrame  # without superseded rows; it ends with the rows that are only stored
    inputs: Inputs
    labels: Labels
    info: RowInfo
    listed_classes: dict[str, str]  # those that need no row, with their descriptions
    superseded: int  # rows that a later one with the same id replaced
    champion: Lineage | None

    @property
    def has_label(self) -> Array:
        """True for each row that has a label, even one that cannot be read."""
        readable = [each is not None for each in self.labels.sets]
        return np.asarray(np.logical_or(readable, self.labels.unclear))

    def dataset(self, rows: Rows | None = None) -> Dataset:
        """The dataset of these rows, or else of all the rows whose label can be read."""
        labels = self.labels
        if rows is None:
            rows = np.flatnonzero(self.has_label & ~np.array(labels.unclear, bool))
        sets = cast(list[LabelSet], [labels.sets[row] for row in rows.tolist()])
        table, info = self.table.iloc[rows], self.info[rows]
        data = Dataset.of(
            table, self.inputs, labels.labelling, sets, labels.multilabel, self.job, info
        )
        if self.champion:  # a selected row stays one when its label is copied into the file
            copied = info.stored & info.in_file & np.isin(data.keys, self.champion.selected_keys)
            data = replace(data, rows=replace(info, selected=info.selected | copied))
        blank = self.table[~self.has_label]
        return data.with_classes(self.listed_classes).with_unlabelled(blank, self.job)


def read_rows(
    table: pd.DataFrame,
    job: Job,
    champion: Lineage | None = None,
    stored: StoredLabels = NO_STORED_LABELS,
    *,
    may_lack_labels: bool = False,
) -> LabelledRows:
    """The table's rows with their labels. A stored label wins over the table's."""
    listed = _listed_classes(job, champion, stored)
    known = [*job.validation.classes, *listed]
    known += champion.class_sizes() if champion and keeps_reading(job, champion) else []
    expected = [*known, *stored.class_names] if listed or stored.labels or may_lack_labels else []
    inputs, labelling = assign_roles(
        table, job, champion, expected, stored.text_columns, may_lack_labels=may_lack_labels
    )
    if stored.multilabel and job.multilabel is None:
        labelling = replace(labelling, multilabel=True)

    info, labels = RowInfo.of(table, source_info(table), job.id), labelling.read(table, job, known)
    if not any(each is not None for each in labels.sets):  # so nothing shows how cells are written
        labels = replace(labels, labelling=replace(labelling, multilabel=labels.multilabel))
    kept = np.flatnonzero(~_superseded(table, job.id))
    superseded = len(table) - len(kept)
    if superseded:
        table, labels, info = table.iloc[kept], labels[kept], info[kept]
    if stored.labels:
        table, labels, info = merge(table, labels, info, inputs, stored.labels, known, job)
    renamed = {labelling.current_name(name): meaning for name, meaning in listed.items()}
    renamed.pop("", None)
    if champion and not job.classes:  # a class whose rows were all taken away is meant to go
        used = {name for each in set(labels.sets) for name in each or ()} | stored.classes.keys()
        gone = champion.class_sizes(in_file=True).keys() - used
        renamed = {name: meaning for name, meaning in renamed.items() if name not in gone}
    return LabelledRows(job, table, inputs, labels, info, renamed, superseded, champion)


def _listed_classes(job: Job, champion: Lineage | None, stored: StoredLabels) -> dict[str, str]:
    """The classes in the job's file, else the stored ones, else those listed for the champion."""
    if job.classes:
        return read_classes(job.classes, job)
    return dict(stored.classes or (champion.descriptions if champion else {}))


def _superseded(table: pd.DataFrame, id_column: str | None) -> Array:
    """True for each row whose id occurs again in a later row."""
    if id_column is None:
        return np.zeros(len(table), bool)
    ids = table[id_column].str.strip()
    return (ids.duplicated(keep="last") & (ids != "")).to_numpy()

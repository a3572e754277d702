"""One model's stored labels and classes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from textmill.config.job import NAME_PATTERN
from textmill.errors import InputError
from textmill.feedback import tables
from textmill.feedback.connection import Database
from textmill.feedback.records import (
    Added,
    IdConflictError,
    NewLabel,
    Prediction,
    Row,
    Source,
    StoredLabel,
    check_id,
)
from textmill.neural.cache import forget_texts
from textmill.store.connection import Store

_IDS_IN_A_QUERY = 500


class LabelStore:
    """The labels that belong to a model's name. The model need not exist yet.

    Threads, processes and machines can share them. When a method returns, its change is on disk.
    Reading creates nothing.
    """

    def __init__(self, name: str, store: Store | None = None) -> None:
        if not re.fullmatch(NAME_PATTERN, name):
            raise InputError(
                f"Labels belong to a model's name, such as tickets, and {name!r} is not one. "
                "A name has up to 100 letters, digits, dots, dashes and underscores."
            )
        self.name = name
        self.database = Database(store or Store())

    def revision(self) -> int:
        """A number that grows whenever a label or a class changes. It is 0 before the first."""
        found = self.database.read(self._model())
        return int(found[0]["revision"]) if found else 0

    def current(self, ids: Iterable[str] | None = None) -> list[StoredLabel]:
        """The latest label of each row, or of the rows with these ids, from oldest to newest."""
        return _latest(self.history(ids))

    def history(self, ids: Iterable[str] | None = None) -> list[StoredLabel]:
        """Every label that the rows have had, from oldest to newest."""
        found = (each for query in self._history(ids) for each in self.database.read(query))
        return sorted(map(_stored_label, found), key=lambda label: label.number)

    def add(self, new_labels: Sequence[NewLabel], source: Source) -> Added:
        """Store all of the labels, or none if an id already names another text.

        A label that its row already has is not stored again, so a call can be repeated. The one
        exception is a label that a person confirms through `doubts`.
        """
        for label in new_labels:
            check_id(label.row.id)
        time, counts = datetime.now(UTC), Counter[str]()
        with self._changing() as (connection, revision):
            queries = self._history(label.row.id for label in new_labels)
            found = (each for query in queries for each in connection.execute(query).mappings())
            stored = {label.row.id: label for label in _latest(map(_stored_label, found))}
            rows, labels = [], []
            for label in _last_of_each_id(new_labels):
                old = stored.get(label.row.id)
                if old is None:
                    rows.append(_row_values(label))
                else:
                    _check_same_text(old.row, label.row)
                same = old is not None and set(old.labels) == set(label.labels)
                counts["unchanged" if same else "changed" if old else "new"] += 1
                if not same or (old and source == "doubts" != old.source):
                    labels.append({"id": label.row.id, "labels": sorted(set(label.labels))})
            numbers = list(range(revision + 1, revision + 1 + len(labels)))
            if rows:
                connection.execute(tables.rows.insert().values(model=self.name), rows)
            if labels:
                connection.execute(
                    tables.labels.insert().values(model=self.name, time=time, source=source),
                    [each | {"number": n} for each, n in zip(labels, numbers, strict=True)],
                )
                self._update(connection, revision=numbers[-1])
        return Added(counts["new"], counts["changed"], counts["unchanged"], numbers)

    def undo(self, number: int) -> None:
        """Take back a label, as if it had never been given. A row with no other label goes too."""
        labels = tables.labels
        with self._changing() as (connection, revision):
            mine = labels.c.model == self.name
            id = connection.scalar(
                labels.delete().where(mine, labels.c.number == number).returning(labels.c.id)
            )
            if id is None:
                return
            if not connection.scalar(sa.select(sa.exists().where(mine, labels.c.id == id))):
                connection.execute(tables.rows.delete().filter_by(model=self.name, id=id))
            self._update(connection, revision=revision + 1)

    def delete(self, ids: Iterable[str]) -> int:
        """Erase the rows' cells, history and cached vectors. Returns how many rows there were."""
        rows = [label.row for label in self.current(ids)]
        if not rows:
            return 0
        forget_texts([row.text for row in rows])  # first, since a retry needs the stored texts
        with self._changing() as (connection, revision):
            for table in (tables.labels, tables.rows):
                connection.execute(
                    table.delete().filter_by(model=self.name, id=sa.bindparam("gone")),
                    [{"gone": row.id} for row in rows],
                )
            self._update(connection, revision=revision + 1)
        self.database.erase_deleted()
        return len(rows)

    def classes(self) -> dict[str, str]:
        """The classes that were declared, in that order, each with its description or ""."""
        found = self.database.read(self._model())
        return dict(found[0]["classes"]) if found else {}

    def add_classes(self, classes: Mapping[str, str]) -> None:
        """Declare classes. A description replaces an earlier one, unless it is blank."""
        with self._changing() as (connection, revision):
            old = connection.execute(self._model()).one().classes
            new = old | {name: meaning or old.get(name, "") for name, meaning in classes.items()}
            if new != old:
                self._update(connection, revision=revision + 1, classes=new)

    def is_multilabel(self) -> bool:
        """Whether `set_multilabel` said that a row may have any number of classes."""
        return any(found["multilabel"] for found in self.database.read(self._model()))

    def set_multilabel(self, multilabel: bool) -> None:
        with self._changing() as (connection, revision):
            if connection.execute(self._model()).one().multilabel != multilabel:
                self._update(connection, revision=revision + 1, multilabel=multilabel)

    @contextmanager
    def _changing(self) -> Iterator[tuple[sa.Connection, int]]:
        """A transaction that has the model to itself, and the model's revision."""
        with self.database.transaction() as connection:
            insert = sqlite.insert if self.database.file else postgresql.insert
            first = insert(tables.models).values(model=self.name, revision=0, classes={})
            connection.execute(first.on_conflict_do_nothing())
            yield connection, connection.execute(self._model().with_for_update()).one().revision

    def _model(self) -> sa.Select[Any]:
        return sa.select(tables.models).filter_by(model=self.name)

    def _update(self, connection: sa.Connection, **values: object) -> None:
        connection.execute(tables.models.update().filter_by(model=self.name).values(values))

    def _history(self, ids: Iterable[str] | None) -> Iterator[sa.Select[Any]]:
        """Queries that together find every label of the rows with these ids, or of all rows."""
        rows, labels = tables.rows, tables.labels
        query = (
            sa.select(rows, labels.c["number", "labels", "time", "source"])
            .join(labels, (labels.c.model == rows.c.model) & (labels.c.id == rows.c.id))
            .where(rows.c.model == self.name)
        )
        if ids is None:
            yield query
            return
        wanted = sorted(id for id in set(ids) if id.isprintable())
        for start in range(0, len(wanted), _IDS_IN_A_QUERY):
            yield query.where(rows.c.id.in_(wanted[start : start + _IDS_IN_A_QUERY]))


def _latest(history: Iterable[StoredLabel]) -> list[StoredLabel]:
    latest: dict[str, StoredLabel] = {}
    for label in sorted(history, key=lambda label: label.number):
        latest.pop(label.row.id, None)  # so that the row moves to the end
        latest[label.row.id] = label
    return list(latest.values())


def _last_of_each_id(labels: Sequence[NewLabel]) -> Iterable[NewLabel]:
    last: dict[str, NewLabel] = {}
    for label in labels:
        _check_same_text(last.get(label.row.id, label).row, label.row)
        last[label.row.id] = label
    return last.values()


def _check_same_text(old: Row, new: Row) -> None:
    if old.text.split() != new.text.split():  # a spreadsheet may change the spacing
        raise IdConflictError(new.id)


def _row_values(label: NewLabel) -> dict[str, object]:
    row, prediction = label.row, label.prediction
    return {
        "id": row.id,
        "cells": dict(row.cells),
        "text_columns": list(row.text_columns),
        "origin": label.origin,
        "predicted_at": prediction and prediction.time,
        "version": prediction and prediction.version,
        "predicted": prediction and prediction.labels,
        "confidence": prediction and prediction.confidence,
        "withheld": prediction and prediction.withheld,
        "marked": prediction and prediction.check,
    }


def _stored_label(found: sa.RowMapping) -> StoredLabel:
    prediction = None
    if found["predicted_at"]:
        prediction = Prediction(
            found["predicted_at"],
            found["version"],
            tuple(found["predicted"]),
            found["confidence"],
            found["withheld"],
            found["marked"],
        )
    return StoredLabel(
        Row(found["id"], found["cells"], found["text_columns"]),
        tuple(found["labels"]),
        found["origin"],
        prediction,
        number=found["number"],
        time=found["time"],
        source=found["source"],
    )

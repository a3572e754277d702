"""One model's stored labels and classes."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from textmill.config.job import NAME_PATTERN
from textmill.errors import InputError
from textmill.feedback import tables
from textmill.feedback.connection import Database
from textmill.feedback.log_reader import LogReader
from textmill.feedback.records import (
    Added,
    NewLabel,
    Source,
    StoredLabel,
    check_id,
    check_same_text,
)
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
        return int(self._setting("revision") or 0)

    def current(self, ids: Iterable[str] | None = None) -> list[StoredLabel]:
        """The latest label of each row, or of the rows with these ids, from oldest to newest."""
        return _latest(self.history(ids))

    def history(self, ids: Iterable[str] | None = None) -> list[StoredLabel]:
        """Every label that the rows have had, from oldest to newest."""
        found = (each for query in self._history(ids) for each in self.database.read(query))
        return sorted(map(tables.stored_label, found), key=lambda label: label.number)

    def add(self, new_labels: Sequence[NewLabel], source: Source | Sequence[Source]) -> Added:
        """Store all of the labels, or none if an id already belongs to another text.

        A label that its row already has is not stored again, so a call can be repeated. The one
        exception is a label that a person confirms through `doubts`. Give one `source` for all the
        labels, or a list with one for each.
        """
        sources = [source] * len(new_labels) if isinstance(source, str) else source
        source_of = dict(zip((label.row.id for label in new_labels), sources, strict=True))
        given = _last_of_each_id(new_labels)
        is_marked = any(label.prediction and label.prediction.check for label in given)
        marks = self.logs().marks() if is_marked else {}
        with self._changing() as (connection, revision):
            found = (connection.execute(query).mappings() for query in self._history(source_of))
            stored = {
                label.row.id: label for label in _latest(map(tables.stored_label, chain(*found)))
            }
            new = [label for label in given if label.row.id not in stored]
            changed, confirmed = [], []
            for label in given:
                if old := stored.get(label.row.id):
                    check_same_text(old.row, label.row)
                    if set(old.labels) != set(label.labels):
                        changed.append(label)
                    elif source_of[label.row.id] == "doubts" and old.source != "doubts":
                        confirmed.append(label)
            written = {label.row.id for label in (*new, *changed, *confirmed)}
            in_order = [label for label in given if label.row.id in written]
            self._save_marks(connection, marks)
            self._insert(connection, tables.rows, [*map(tables.row_values, new)])
            numbers = self._append(connection, revision, in_order, source_of)
        return Added(len(new), len(changed), len(given) - len(new) - len(changed), numbers)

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

    def delete(self, ids: Collection[str]) -> set[str]:
        """Erase the rows from the database, the prediction logs and the cache of vectors.

        Returns the ids that were found.
        """
        from textmill.neural.cache import forget_texts

        logs = self.logs()
        rows = [label.row for label in self.current(ids)]
        rows += [answer.row for answers in logs.find(ids).values() for answer in answers]
        if not rows:
            return set()
        forget_texts([row.text for row in rows])  # first, since a retry needs the texts
        logs.erase(ids)
        with self._changing() as (connection, revision):
            for table in (tables.labels, tables.rows):
                connection.execute(
                    table.delete().filter_by(model=self.name, id=sa.bindparam("gone")),
                    [{"gone": row.id} for row in rows],
                )
            self._update(connection, revision=revision + 1)
        self.database.erase_deleted()
        return {row.id for row in rows}

    def classes(self) -> dict[str, str]:
        """The classes that were declared, in that order, each with its description or ""."""
        return dict(self._setting("classes") or {})

    def known_classes(self) -> set[str]:
        """The classes that were declared, and those that any row has been given."""
        cell = sa.cast(tables.labels.c.labels, sa.Text).label("labels")
        query = sa.select(cell).where(tables.labels.c.model == self.name).distinct()
        given = (json.loads(found["labels"]) for found in self.database.read(query))
        return set(self.classes()).union(*given)

    def set_classes(self, classes: Mapping[str, str]) -> None:
        """Replace the list of declared classes. No label changes."""
        self._set("classes", lambda _: dict(classes))

    def is_multilabel(self) -> bool:
        """Whether `set_multilabel` said that a row may have any number of classes."""
        return bool(self._setting("multilabel"))

    def set_multilabel(self, multilabel: bool) -> None:
        self._set("multilabel", lambda _: multilabel)

    def text_columns(self) -> list[str]:
        """The columns that `set_text_columns` named as the text, if any."""
        return list(self._setting("text_columns") or [])

    def set_text_columns(self, names: Sequence[str]) -> None:
        self._set("text_columns", lambda _: list(names))

    def logs(self) -> LogReader:
        """A reader of the model's prediction logs that are on this machine."""
        folder, paths = self.database.folder, []
        for absolute, relative in (self._setting("logs") or {}).items():
            places = [(folder / relative).resolve()] if folder else []
            paths += [path for path in [*places, Path(absolute)] if path.exists()][:1]
        return LogReader(self.name, list(dict.fromkeys(paths)))

    def add_log(self, path: Path) -> None:
        """Record where a prediction log is. It is still found if it moves along with the store."""
        path = path.resolve()
        relative = os.path.relpath(path, self.database.folder or path.anchor)
        self._set("logs", lambda old: old | {str(path): relative})

    def marks(self) -> Counter[date]:
        """How many answers were marked for checking on each day.

        The counts are copied from the log each time that a marked answer gets a label.
        """
        marks = Counter[date]()
        for found in self.database.read(sa.select(tables.marks).filter_by(model=self.name)):
            marks[found["day"]] += found["answers"]
        return marks

    def _append(
        self,
        connection: sa.Connection,
        revision: int,
        labels: list[NewLabel],
        source_of: Mapping[str, Source],
    ) -> list[int]:
        """Add labels to the history, and return their numbers."""
        time = datetime.now(UTC)
        records = [
            {
                "number": number,
                "id": label.row.id,
                "labels": sorted(set(label.labels)),
                "time": time,
                "source": source_of[label.row.id],
            }
            for number, label in enumerate(labels, revision + 1)
        ]
        self._insert(connection, tables.labels, records)
        if labels:
            self._update(connection, revision=revision + len(labels))
        return list(range(revision + 1, revision + 1 + len(labels)))

    def _insert(
        self, connection: sa.Connection, table: sa.Table, records: Sequence[Mapping[str, object]]
    ) -> None:
        if records:
            connection.execute(table.insert().values(model=self.name), records)

    def _save_marks(self, connection: sa.Connection, marks: Mapping[tuple[str, date], int]) -> None:
        table = tables.marks
        found = connection.execute(sa.select(table).filter_by(model=self.name)) if marks else ()
        saved = {(each.file, each.day): each.answers for each in found}
        for (file, day), answers in marks.items():
            key = {"model": self.name, "file": file, "day": day}
            if answers > saved.get((file, day), 0):
                connection.execute(table.delete().filter_by(**key))
                connection.execute(table.insert().values(**key, answers=answers))

    def _setting(self, name: str) -> Any:
        query = sa.select(tables.models.c[name]).filter_by(model=self.name)
        return next((found[name] for found in self.database.read(query)), None)

    def _set(self, name: str, change: Callable[[Any], object]) -> None:
        """Replace a setting with what `change` makes of it."""
        with self._changing() as (connection, revision):
            old = connection.execute(self._model()).mappings().one()[name]
            if (new := change(old)) != old:
                self._update(connection, revision=revision + 1, **{name: new})

    @contextmanager
    def _changing(self) -> Iterator[tuple[sa.Connection, int]]:
        """A transaction that locks out the model's other writers, and the model's revision."""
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
            sa.select(rows, labels.c.number, labels.c.labels, labels.c.time, labels.c.source)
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


def _last_of_each_id(labels: Sequence[NewLabel]) -> list[NewLabel]:
    last: dict[str, NewLabel] = {}
    for label in labels:
        check_id(label.row.id)
        check_same_text(last.get(label.row.id, label).row, label.row)
        last[label.row.id] = label
    return list(last.values())

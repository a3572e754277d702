"""The labels so far, from files and the database. A stored label overrides a file's."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from textmill.annotation.pool import Task, id_key, keys_of
from textmill.data.labels import Labelling, LabelSet
from textmill.data.labels.class_names import fold
from textmill.feedback.database import LabelStore
from textmill.feedback.origins import current_labels
from textmill.feedback.records import NewLabel, Row, Source, text_id


class Example(NamedTuple):
    text: str
    labels: LabelSet
    is_check: bool = False  # drawn at random from the pool, so it can score the model


@dataclass(frozen=True)
class Snapshot:
    """What a model can learn from, at one moment."""

    examples: list[Example]  # the newest last
    classes: dict[str, str]  # with their descriptions
    multilabel: bool
    done: frozenset[str]  # the keys of the rows that need no more work


@dataclass
class _Copy:
    """The database's contents, in memory."""

    revision: int
    classes: dict[str, str]  # those that are listed, with their descriptions
    sizes: Counter[str]  # each class's number of rows, in the database and in the files
    examples: dict[str, Example] = field(default_factory=dict)  # by key
    key_of_id: dict[str, str] = field(default_factory=dict)
    done: set[str] = field(default_factory=set)
    count: int = 0


class KnownLabels:
    """A model's labels and classes, in step with the database. Threads may share them."""

    def __init__(
        self,
        store: LabelStore,
        source: Source,
        in_files: Mapping[str, Example],
        classes: Mapping[str, str],
        labelling: Labelling,
    ) -> None:
        self.store, self.source, self.multilabel = store, source, labelling.multilabel is True
        self._in_files, self._listed, self._labelling = in_files, classes, labelling
        self._file_sizes = Counter(sorted(n for each in in_files.values() for n in each.labels))
        self._spellings = {fold(name): name for name in [*self._file_sizes, *classes]}
        self._lock, self._writes = threading.RLock(), 0
        self._copy = self._read()

    @property
    def done(self) -> set[str]:
        """The keys of the stored rows or, for doubts, of those that were reviewed."""
        return self._copy.done

    @property
    def count(self) -> int:
        """How many rows are done."""
        return self._copy.count

    def refresh(self) -> bool:
        """Read the database again if it has changed, here or elsewhere. True if it had."""
        writes = self._writes
        if self.store.revision() == self._copy.revision:
            return False
        copy = self._read()
        with self._lock:
            if writes == self._writes:  # after a write meanwhile, the copy is already out of date
                self._copy = copy
        return True

    def save(self, task: Task, labels: LabelSet) -> list[int]:
        """Store a label, and return what `undo` needs."""
        with self._lock:
            label = NewLabel(self.with_free_id(task.row), labels, task.origin, task.prediction)
            numbers = self.store.add([label], self.source).numbers
            self._writes += 1
            # A logged row is sampled only once enough of its week has labels. `refresh` decides.
            if task.prediction:
                label = replace(label, origin="selected")
            self._remember(self._copy, keys_of([task.row.text])[0], label, self.source)
            return numbers

    def undo(self, numbers: list[int]) -> None:
        with self._lock:
            for number in numbers:
                self.store.undo(number)
            self._writes += 1
            self.refresh()

    def has_id(self, id: str) -> bool:
        return id in self._copy.key_of_id

    def with_free_id(self, row: Row) -> Row:
        """The row. If another stored text has its id, it gets an id made from its text."""
        is_free = self._copy.key_of_id.get(row.id) in (None, *keys_of([row.text]))
        return row if is_free else replace(row, id=text_id(row.text))

    def classes(self) -> dict[str, str]:
        """Each class with its description. The listed ones come first, in their order."""
        with self._lock:
            listed = self._copy.classes
            return listed | {name: "" for name in +self._copy.sizes if name not in listed}

    def size(self, name: str) -> int:
        """The number of a class's examples."""
        return self._copy.sizes[name]

    def spelled(self, names: Iterable[str]) -> LabelSet:
        """The names, without repeats. One that matches a known class gets that class's spelling."""
        classes = self.classes()
        by_fold = {fold(name): name for name in classes}
        tidy = (name if name in classes else " ".join(name.split()) for name in names)
        return tuple({n if n in classes else by_fold.setdefault(fold(n), n): None for n in tidy})

    def snapshot(self) -> Snapshot:
        with self._lock:
            stored, classes, done = dict(self._copy.examples), self.classes(), frozenset(self.done)
        unchanged = (each for key, each in self._in_files.items() if key not in stored)
        return Snapshot([*unchanged, *stored.values()], classes, self.multilabel, done)

    def _read(self) -> _Copy:
        copy = _Copy(self.store.revision(), dict(self._listed), self._file_sizes.copy())
        for declared, description in self.store.classes().items():
            for name in self._renamed([declared]):
                copy.classes[name] = description or copy.classes.get(name, "")
        labels = current_labels(self.store)
        for key, label in zip(keys_of(each.row.text for each in labels), labels, strict=True):
            self._remember(copy, key, label, label.source)
        return copy

    def _renamed(self, names: Iterable[str]) -> LabelSet:
        """Stored classes as `train` would name them."""
        current = filter(None, map(self._labelling.current_name, names))
        return tuple(self._spellings.get(fold(name), name) for name in current)

    def _remember(self, copy: _Copy, key: str, label: NewLabel, source: Source) -> None:
        if earlier := copy.examples.get(key) or self._in_files.get(key):
            copy.sizes.subtract(earlier.labels)
        is_check = label.origin == "sampled" and source != "doubts"  # a model picked each doubt
        copy.examples[key] = Example(label.row.text, self._renamed(label.labels), is_check)
        copy.sizes.update(copy.examples[key].labels)
        copy.key_of_id[label.row.id] = key
        if self.source != "doubts" or source == "doubts":
            copy.done |= {key, id_key(label.row.id)}
            copy.count += 1

"""The labels that are known so far: those in files, and the stored ones, which win."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from textmill.annotation.pool import Task, id_key, keys_of
from textmill.data.labels import Labelling, LabelSet
from textmill.data.labels.class_names import fold
from textmill.feedback.database import LabelStore
from textmill.feedback.origins import current_labels
from textmill.feedback.records import NewLabel, Row, Source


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
        self._file_sizes = Counter(name for each in in_files.values() for name in each.labels)
        self._spellings = {fold(name): name for name in [*self._file_sizes, *classes]}
        self._lock = threading.RLock()
        self._revision, self._writes = -1, 0
        self.refresh()

    def refresh(self) -> bool:
        """Read the database again if it has changed, here or elsewhere. True if it had."""
        writes, revision = self._writes, self.store.revision()
        if revision == self._revision:
            return False
        labels, declared = current_labels(self.store), self.store.classes()
        keys = keys_of(each.row.text for each in labels)
        with self._lock:
            if writes == self._writes:  # or what was read is out of date already
                self._revision = revision
                self._declared = {
                    n: declared[old] for old in declared for n in self._renamed([old])
                }
                self._stored: dict[str, Example] = {}
                self._key_of_id: dict[str, str] = {}
                self.done: set[str] = set()
                for key, label in zip(keys, labels, strict=True):
                    self._remember(key, label, label.source, label.origin == "sampled")
        return True

    def save(self, task: Task, labels: LabelSet) -> list[int]:
        """Store a label, and return what `undo` needs."""
        with self._lock:
            label = NewLabel(self.with_free_id(task.row), labels, task.origin, task.prediction)
            numbers = self.store.add([label], self.source).numbers
            self._writes += 1
            # Whether a marked answer may score a model depends on the others. `refresh` finds out.
            is_check = task.origin == "sampled" and not task.prediction
            self._remember(keys_of([task.row.text])[0], label, self.source, is_check)
            return numbers

    def undo(self, numbers: list[int]) -> None:
        with self._lock:
            for number in numbers:
                self.store.undo(number)
            self._writes += 1
            self.refresh()

    def with_free_id(self, row: Row) -> Row:
        """The row, with an id made from its text if its own names another stored text."""
        is_free = self._key_of_id.get(row.id) in (None, *keys_of([row.text]))
        return row if is_free else replace(row, id=Row.of(row.cells, row.text_columns).id)

    def count(self) -> int:
        """How many stored rows have been labelled or, for doubts, reviewed."""
        with self._lock:
            return sum(id_key(id) in self.done for id in self._key_of_id)

    def class_sizes(self) -> dict[str, int]:
        """The number of examples of each class. Listed classes come first, in their order."""
        with self._lock:
            sizes = self._file_sizes.copy()
            sizes.update(name for each in self._stored.values() for name in each.labels)
            replaced = (self._in_files[key] for key in self._stored.keys() & self._in_files.keys())
            sizes.subtract(name for each in replaced for name in each.labels)
            used = (name for name, size in sizes.items() if size)
            return {name: sizes[name] for name in [*self._listed, *self._declared, *used]}

    def description(self, name: str) -> str:
        return self._declared.get(name) or self._listed.get(name, "")

    def spelled(self, names: Iterable[str]) -> LabelSet:
        """The names, each spelled as its class is if there is one."""
        classes = self.class_sizes()
        by_fold = {fold(name): name for name in classes}
        tidy = (" ".join(name.split()) for name in names)
        return tuple({n if n in classes else by_fold.setdefault(fold(n), n): None for n in tidy})

    def snapshot(self) -> Snapshot:
        with self._lock:
            unchanged = (each for key, each in self._in_files.items() if key not in self._stored)
            examples = [*unchanged, *self._stored.values()]
            classes = {name: self.description(name) for name in self.class_sizes()}
            return Snapshot(examples, classes, self.multilabel, frozenset(self.done))

    def _renamed(self, names: Iterable[str]) -> LabelSet:
        """Stored classes as `train` would name them."""
        current = filter(None, map(self._labelling.current_name, names))
        return tuple(self._spellings.get(fold(name), name) for name in current)

    def _remember(self, key: str, label: NewLabel, source: Source, is_check: bool) -> None:
        self._stored[key] = Example(label.row.text, self._renamed(label.labels), is_check)
        self._key_of_id[label.row.id] = key
        if self.source != "doubts" or source == "doubts":
            self.done |= {key, id_key(label.row.id)}

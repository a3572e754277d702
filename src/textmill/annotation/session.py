"""Hands out rows to the people who are labelling, and takes their answers."""

import threading
import time
from collections import deque
from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from textmill.annotation.known import KnownLabels
from textmill.annotation.learner import Learner
from textmill.annotation.pool import Pool, Task
from textmill.config.limits import MAX_CLASSES, MAX_LABEL_CHARACTERS
from textmill.data.labels import LabelSet
from textmill.data.labels.class_names import fold
from textmill.errors import InputError

# A page that is silent for this long loses its row. A hidden tab may call only once a minute.
HOLD_SECONDS = 150
_FORGET_SECONDS = 24 * 3600
_UNDO_STEPS, _RECENT_STEPS = 200, 4
_SHOWN_CHARACTERS = 50_000  # a browser is slow to lay out more


class _Step(NamedTuple):
    task: Task
    labels: LabelSet | None  # None if the row was skipped
    numbers: list[int]  # of the stored labels


@dataclass
class _Person:
    seen: float
    task: Task | None = None
    undone: list[Task] = field(default_factory=list)  # were on the page when `undo` was called
    steps: deque[_Step] = field(default_factory=lambda: deque(maxlen=_UNDO_STEPS))


class Session:
    """The state of every open labelling page.

    Each method takes the name that a page gave itself, and returns what that page shows next.
    """

    def __init__(self, pool: Pool, known: KnownLabels, learner: Learner) -> None:
        self._pool, self._known, self._learner = pool, known, learner
        self._positions = {key: position for position, key in enumerate(pool.keys)}
        self._people: dict[str, _Person] = {}
        self._skipped: set[str] = set()
        self._lock = threading.Lock()

    def next(self, name: str) -> dict[str, Any]:
        with self._lock:
            return self._view(self._person(name))

    def progress(self, name: str) -> dict[str, Any]:
        with self._lock:
            self._person(name)
            return self._progress()

    def label(self, name: str, key: str, labels: Sequence[str]) -> dict[str, Any]:
        """Store a label. A row that has one already keeps it, so a call can be repeated."""
        with self._lock:
            person, checked = self._person(name), self._checked(labels)
            task, notice = self._task(person, key), None
            if task is None:
                notice = "That label was not saved: its text is no longer among those to label."
            elif key not in self._known.done:
                person.steps.append(_Step(task, checked, self._known.save(task, checked)))
            elif not any((step.task.key, step.labels) == (key, checked) for step in person.steps):
                notice = "That text had a label already, which was kept."
            return self._view(person) | {"notice": notice}

    def skip(self, name: str, key: str) -> dict[str, Any]:
        with self._lock:
            person = self._person(name)
            if (task := self._task(person, key)) and self._is_open(key):
                self._skipped.add(key)
                person.steps.append(_Step(task, None, []))
            return self._view(person)

    def undo(self, name: str) -> dict[str, Any]:
        with self._lock:
            person = self._person(name)
            if person.steps:
                self._known.undo(person.steps[-1].numbers)
                person.undone += [person.task] if person.task else []
                person.task = person.steps.pop().task
                self._skipped.discard(person.task.key)
            return self._view(person)

    def _person(self, name: str) -> _Person:
        now = time.monotonic()
        self._people = {n: p for n, p in self._people.items() if now - p.seen < _FORGET_SECONDS}
        person = self._people.setdefault(name, _Person(now))
        person.seen = now
        return person

    def _task(self, person: _Person, key: str) -> Task | None:
        """The row that a page is showing, even if it has had it since before a restart."""
        if person.task and person.task.key == key:
            return person.task
        return self._pool.task(self._positions[key]) if key in self._positions else None

    def _is_open(self, key: str) -> bool:
        return key not in self._known.done and key not in self._skipped

    def _held(self, but: _Person | None = None) -> set[str]:
        """The keys of the rows that are on people's pages."""
        since = time.monotonic() - HOLD_SECONDS
        present = (p for p in self._people.values() if p.seen > since and p is not but)
        return {person.task.key for person in present if person.task}

    def _offers(self, person: _Person, turn: int) -> Iterator[tuple[str, Task | int]]:
        """The key of each row that could come next, with its task or else its position."""
        yield from ((task.key, task) for task in [person.task] if task)
        while person.undone:
            yield (task := person.undone.pop()).key, task
        keys = self._pool.keys
        if self._pool.is_fixed_turn(turn):
            yield from zip(keys, range(self._pool.fixed), strict=False)
        yield from ((task.key, task) for task in self._learner.chosen)
        # If the learner has no pick ready, offer any row rather than make the person wait.
        yield from zip(keys, range(len(keys)), strict=True)

    def _view(self, person: _Person) -> dict[str, Any]:
        held = self._held(but=person)
        offers = self._offers(person, self._known.count + len(held))
        found = next((each for key, each in offers if key not in held and self._is_open(key)), None)
        task = person.task = self._pool.task(found) if isinstance(found, int) else found
        self._learner.update(passed=self._held() | self._skipped)
        recent = [
            {"text": step.task.row.text[:200], "labels": step.labels}
            for step in list(person.steps)[::-1][:_RECENT_STEPS]
        ]
        shown = task and _described(task, self._known.classes())
        return {"task": shown, "recent": recent, "progress": self._progress()}

    def _progress(self) -> dict[str, Any]:
        known, (accuracy, checks) = self._known, self._learner.accuracy
        closed = self._positions.keys() & (known.done | self._skipped)
        return {
            "name": known.store.name,
            "doubts": known.source == "doubts",
            "multilabel": known.multilabel,
            "status": self._learner.status,
            "learned": self._learner.learned,
            "uses_vectors": self._learner.uses_vectors,
            "done": known.count,
            "left": len(self._positions) - len(closed),
            "skipped": len(self._skipped),
            "accuracy": asdict(accuracy) | {"rows": checks},
            "classes": [
                {"name": name, "description": description, "rows": known.size(name)}
                for name, description in known.classes().items()
            ],
        }

    def _checked(self, names: Sequence[str]) -> LabelSet:
        labels, classes = self._known.spelled(names), self._known.classes()
        if len(labels) != 1 and not self._known.multilabel:
            raise InputError(f"A text takes one class, not {len(labels)}.")
        new = [name for name in labels if name not in classes]
        if any(not fold(name) or "\0" in name or len(name) > MAX_LABEL_CHARACTERS for name in new):
            raise InputError(f"A class needs a name of 1 to {MAX_LABEL_CHARACTERS} characters.")
        if new and len(classes) + len(new) > MAX_CLASSES:
            raise InputError(f"A model may have {MAX_CLASSES:,} classes.")
        return labels


def _described(task: Task, classes: Container[str]) -> dict[str, Any]:
    texts = [(name, task.row.cells[name]) for name in task.row.text_columns]
    return {
        "id": task.key,
        "texts": [
            (name, text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS))
            for name, text in texts
        ],
        "place": task.place,
        "reason": task.reason,
        # Undoing a class's only label removes the class, perhaps after it was suggested.
        "suggestions": [name for name in task.suggestions if name in classes],
        "current": task.current,
    }

"""Keeps a queue of chosen rows and the accuracy up to date, on threads of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from textmill.annotation.chooser import CHECK_FOLDS, Chooser
from textmill.annotation.known import KnownLabels, Snapshot
from textmill.annotation.pool import Pool, Task
from textmill.errors import TextmillError
from textmill.evaluation.intervals import Estimate
from textmill.neural.encoder import Encoder
from textmill.system.terminal import note

_QUEUE_ROWS = 50  # enough to last until the next relearning, however fast people label
_POLL_SECONDS = 1.0  # between checks for labels that another process has stored
_STOP_SECONDS = 10


class Learner:
    """Relearns in the background as labels arrive.

    Its public attributes are replaced and never changed in place, so any thread may read them.
    """

    def __init__(self, pool: Pool, known: KnownLabels) -> None:
        self.chosen: list[Task] = []
        self.accuracy = (Estimate(), 0)  # with the number of random rows behind it
        self.status = ""
        self.learned: int | None = None  # how many stored labels `chosen` has learned from
        self.uses_vectors = False
        self._pool, self._known = pool, known
        self._snapshot = known.snapshot()  # the labels that `chosen` was made from
        self._passed: set[str] = set()
        self._changed, self._stopping = threading.Event(), threading.Event()
        self._resting = threading.Event()  # set while no relearning is under way
        self._threads: list[threading.Thread] = []
        self._results: dict[str, bool] = {}  # by text
        self._checked: object = None
        self._fold = self._folds_due = 0

    def update(self, passed: set[str]) -> None:
        """Relearn soon. `passed` has the keys of the rows that are on a page or were skipped."""
        self._passed = passed
        self._changed.set()

    @contextmanager
    def running(self, load_encoder: Callable[[], Encoder | None]) -> Iterator[None]:
        self._start(partial(self._keep_learning, load_encoder))
        try:
            yield
        finally:
            self._stopping.set()
            self._changed.set()
            for thread in self._threads:  # ONNX Runtime aborts if Python exits during a call
                thread.join(_STOP_SECONDS)

    def _start(self, work: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=work, daemon=True))
        self._threads[-1].start()

    def _keep_learning(self, load_encoder: Callable[[], Encoder | None]) -> None:
        self.status = "Reading the texts"
        chooser = Chooser(self._pool, self._snapshot)
        self._start(partial(self._encode, chooser, load_encoder))
        self._changed.set()
        while not self._stopping.is_set():
            try:
                self._step(chooser)
            except TextmillError as error:  # the database or the cache may be back soon
                note(f"The suggestions are out of date. {error}")
                self._stopping.wait(10 * _POLL_SECONDS)

    def _step(self, chooser: Chooser) -> None:
        """Relearn if anything has changed, and then score one fold if one is out of date."""
        was_asked = self._changed.wait(0 if self._folds_due else _POLL_SECONDS)
        self._changed.clear()
        if self._stopping.is_set():
            return
        if self._known.refresh() or was_asked:
            learned, self._snapshot = self._known.count, self._known.snapshot()
            uses_vectors = chooser.uses_vectors
            self._resting.clear()
            self.chosen = chooser.choose(self._snapshot, _QUEUE_ROWS, self._passed)
            self._resting.set()
            self.learned, self.uses_vectors = learned, uses_vectors
        self._score(chooser, self._snapshot)

    def _score(self, chooser: Chooser, known: Snapshot) -> None:
        checks = [each for each in known.examples if each.is_check]
        # Scoring takes three fits, so it is not done again for every label.
        if (state := (checks, len(known.examples) // 10, chooser.uses_vectors)) != self._checked:
            self._checked, self._folds_due = state, CHECK_FOLDS
        if self._folds_due:
            self._fold, self._folds_due = (self._fold + 1) % CHECK_FOLDS, self._folds_due - 1
            self._results |= chooser.check(known, self._fold)
            right = [self._results[each.text] for each in checks if each.text in self._results]
            share = sum(right) / max(len(right), 1)
            self.accuracy = Estimate.of_share(share, len(right)), len(right)

    def _encode(self, chooser: Chooser, load_encoder: Callable[[], Encoder | None]) -> None:
        self.status = "Loading the encoder"
        try:
            encoder, used_vectors = load_encoder(), False
            for share in chooser.encode(encoder) if encoder else ():
                self.status = f"Encoding the texts: {share:.0%}"
                if self._stopping.is_set():
                    return
                if chooser.uses_vectors and not used_vectors:
                    used_vectors = True
                    self._changed.set()
                self._resting.wait(_POLL_SECONDS)  # encoding takes every core
        except TextmillError as error:
            note(f"The rest of the texts are not encoded. {error}")
        self.status = ""

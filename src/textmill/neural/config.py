"""What a training process is given, and how it shares out its time."""

import time
from dataclasses import dataclass, field

from textmill.arrays import Floats, Indicators


@dataclass(frozen=True)
class TrainingConfig:
    """The part of a `TextProblem` that a network learns from. Validation stays with the caller."""

    texts: list[str]
    targets: Indicators
    multilabel: bool
    class_weights: Floats
    seed: int
    deadline: float  # on the clock of `time.monotonic`, which processes share; may be infinite
    validation_rows: int  # time is kept back for scoring them


@dataclass
class Progress:
    """How far a training has come, from 0 to 1: by its examples, or by the clock if that leads.

    A schedule that follows it fits the time even when the machine's speed changes on the way.
    """

    examples: int
    deadline: float
    _seen: int = field(default=0, init=False)
    _started: float | None = field(default=None, init=False)

    def advance(self, examples: int) -> None:
        self._seen += examples
        # The first step builds the graph, and says nothing about the pace.
        self._started = self._started or time.monotonic()

    @property
    def share(self) -> float:
        if self._started is None:
            return 0.0
        now = time.monotonic()
        if now >= self.deadline:
            return 1.0
        by_clock = (now - self._started) / (self.deadline - self._started)
        return min(1.0, max(by_clock, self._seen / self.examples))

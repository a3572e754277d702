"""The position of a training run in its learning-rate schedule."""

import time
from dataclasses import dataclass, field


@dataclass
class Progress:
    """The share of the examples that have been seen, or of the time if more of that has passed.

    A schedule that follows it ends on time even if the machine's speed changes.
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

"""The budget that all the stages of a search share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from textmill.config.job import PRESET_SECONDS, Job

_LEEWAY_SECONDS = 20  # the whole command may take this much longer than its budget
# Choosing, saving and judging a model take about this many times as long as the start did. Both
# grow with the data, and on a slow machine.
_FINISH_TO_START = 1.0
_LEAST_SHARE = 0.5  # of the budget, which the search keeps however slow the rest is
_command_started = ContextVar[float]("command_started")


@contextmanager
def command_clock() -> Iterator[None]:
    """Make each `Budget` in the block allow for the time since the block began."""
    token = _command_started.set(time.monotonic())
    try:
        yield
    finally:
        _command_started.reset(token)


class Budget:
    """The time and trials that are left. With `trials` and no `budget`, the time is infinite.

    Where the work before and after the search would outlast the leeway, the search gives up time.
    """

    def __init__(self, job: Job) -> None:
        self.trials_left = job.trials  # None if only the time is limited
        self._job = job
        self.scoring_seconds = 0.0  # what the held-out rows are expected to take, after the search
        now = time.monotonic()
        self._deadline = now + job.seconds
        self._overhead = (1 + _FINISH_TO_START) * (now - _command_started.get(now))

    @property
    def seconds_left(self) -> float:
        excess = max(self._overhead + self.scoring_seconds - _LEEWAY_SECONDS, 0)
        given_up = min(excess, (1 - _LEAST_SHARE) * self._job.seconds)
        return max(self._deadline - given_up - time.monotonic(), 0)

    def deadline(self, share: float) -> float:
        """When this share of the remaining time will have passed, by `time.monotonic`."""
        return time.monotonic() + share * self.seconds_left

    def core_seconds(self, cores: int) -> float:
        """The processor time that is left, by which an encoder's size is chosen."""
        if self._job.repeatable:  # a fixed figure, so that every machine chooses alike
            return 2 * PRESET_SECONDS[self._job.preset]
        return cores * self.seconds_left

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock for the block, as for a download."""
        started = time.monotonic()
        try:
            yield
        finally:
            self._deadline += time.monotonic() - started

"""The budget that all the stages of a search share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from textmill.config.job import PRESET_SECONDS, Job


class Budget:
    """The time and trials that are left. With `trials` and no `budget`, the time is infinite."""

    def __init__(self, job: Job) -> None:
        self.trials_left = job.trials  # None if only the time is limited
        self._job = job
        self._deadline = time.monotonic() + job.seconds

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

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

"""Finds the pretrained models for a job: those that suit it, can be had and are quick enough."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from textmill.config.job import Job
from textmill.data.batch import Batch
from textmill.errors import MissingExtraError, TextmillError, UnavailableError
from textmill.models.latency import latency_ms
from textmill.neural import hub
from textmill.neural.encoder import Encoder

T = TypeVar("T")


@dataclass
class Encoders:
    job: Job
    batch: Batch
    on_stage: Callable[[str], None]
    on_note: Callable[[str], None]
    waited: float = 0  # seconds of downloading, which are not taken from the budget
    unreachable: str | None = None  # one that the job went without, for want of a network
    _too_slow: set[str] = field(default_factory=set)

    def frozen(self) -> Iterator[Encoder]:
        """The most accurate first. Each is fetched only when it is asked for."""
        job, wide = self.job, self.job.preset == "best"
        names = [job.encoder] if job.encoder else hub.default_encoders(self.batch.texts, wide=wide)
        for encoder in self._fetch_in_turn(names, hub.open_encoder, "a pretrained model"):
            if self.is_quick_enough(encoder.transform):
                yield encoder
                continue
            self._too_slow.add(encoder.name)
            if encoder.name == names[-1]:
                limit = f"{job.max_latency_ms:g} ms a text"
                self.on_note(f"{encoder.name} is left out: it alone takes over {limit}.")

    def to_fine_tune(self, seconds: float) -> str | None:
        named = self.job.encoder
        names = [named] if named else hub.encoders_to_fine_tune(self.batch.texts, seconds)
        names = [name for name in names if name not in self._too_slow]
        found = self._fetch_in_turn(names, hub.find_trainable, "fine-tuning")
        return next((checkpoint.name for checkpoint in found), None)

    def is_quick_enough(self, predict: Callable[[Batch], object], times: int = 1) -> bool:
        limit = self.job.max_latency_ms
        return not limit or times * latency_ms(predict, self.batch) <= limit

    def _fetch_in_turn(self, names: list[str], fetch: Callable[[str], T], use: str) -> Iterator[T]:
        """Those that can be had. A network fault is kept, so that a later run tries again."""
        missed: tuple[str, UnavailableError] | None = None
        for name in names:
            self.on_stage(f"Loading {name}")
            started = time.monotonic()
            try:
                fetched = fetch(name)
            except TextmillError as error:
                if name == names[-1]:
                    if not isinstance(error, UnavailableError | MissingExtraError):
                        raise
                    self._go_without(name, use, error)
                elif isinstance(error, UnavailableError):
                    missed = name, error
                continue
            finally:
                self.waited += time.monotonic() - started
            if missed:
                self._go_without(missed[0], "the preferred encoder", missed[1])
                missed = None
            yield fetched

    def _go_without(self, name: str, use: str, error: TextmillError) -> None:
        self.on_note(f"Going on without {use}. {error}")
        if isinstance(error, UnavailableError):
            self.unreachable = name

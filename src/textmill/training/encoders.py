"""Finds the pretrained models for a job: those that suit it, can be had and are quick enough."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TypeVar

from textmill.config.job import PRESET_SECONDS, Job
from textmill.data.batch import Batch
from textmill.errors import InputError, MissingExtraError, TextmillError, UnavailableError
from textmill.models.latency import latency_ms
from textmill.neural import hub
from textmill.neural.checkpoint import ONNX, SAFETENSORS, find_checkpoint
from textmill.neural.download import HubRefusalError
from textmill.neural.encoder import Encoder
from textmill.system.environment import available_memory
from textmill.training.records import Form

T = TypeVar("T")
_WIDE_TRAINING_BYTES = 8e9  # about what training the multilingual model takes at its peak
_USES: dict[Form, str] = {"encoder": "a pretrained model", "checkpoint": "fine-tuning"}


@dataclass
class Encoders:
    job: Job
    batch: Batch
    on_stage: Callable[[str], None]
    on_note: Callable[[str], None]
    waited: float = 0  # seconds of downloading, which are not taken from the budget
    unreachable: dict[Form, str] = field(default_factory=dict)  # for want of a network
    _too_slow: set[str] = field(default_factory=set)

    def frozen(self, cores: int) -> Iterator[Encoder]:
        """The most accurate first. Each is fetched only when it is asked for."""
        job, texts = self.job, self.batch.texts
        # A repeatable job chooses alike on any machine: as its preset would on two cores.
        core_seconds = 2 * PRESET_SECONDS[job.preset] if job.repeatable else cores * job.seconds
        core_seconds *= 0.3 if job.preset == "best" else 0.5  # the share that encoding may take
        names = [job.encoder] if job.encoder else hub.encoders_to_freeze(texts, core_seconds)
        for encoder in self._fetch_in_turn(names, hub.open_encoder, "encoder"):
            # Where a quicker one follows, room is left for the rest of the model.
            if self.is_quick_enough(encoder.transform, 1 if encoder.name == names[-1] else 1.5):
                yield encoder
                continue
            self._too_slow.add(encoder.name)
            if encoder.name == names[-1]:
                limit = f"{job.max_latency_ms:g} ms a text"
                self.on_note(f"{encoder.name} is left out: it alone takes over {limit}.")

    def to_fine_tune(self, seconds: float, *, second: bool = False) -> str | None:
        named, texts = self.job.encoder, self.batch.texts
        wide = second and available_memory() >= _WIDE_TRAINING_BYTES
        names = [named] if named else hub.encoders_to_fine_tune(texts, seconds, may_be_wide=wide)
        names = [name for name in names if name not in self._too_slow]
        found = self._fetch_in_turn(names, hub.find_trainable, "checkpoint")
        return next((checkpoint.name for checkpoint in found), None)

    def is_quick_enough(self, predict: Callable[[Batch], object], times: float = 1) -> bool:
        limit = self.job.max_latency_ms
        return not limit or times * latency_ms(predict, self.batch) <= limit

    def _fetch_in_turn(
        self, names: list[str], fetch: Callable[[str], T], form: Form
    ) -> Iterator[T]:
        """Those that can be had. A network fault is kept, so that a later run tries again."""
        missed: tuple[str, TextmillError] | None = None
        for name in names:
            self.on_stage(f"Loading {name}")
            started = time.monotonic()
            try:
                fetched = fetch(name)
            except TextmillError as error:
                if name == names[-1]:
                    is_default_refused = isinstance(error, HubRefusalError) and not self.job.encoder
                    if not (
                        is_default_refused
                        or isinstance(error, UnavailableError | MissingExtraError)
                    ):
                        raise
                    self._go_without(_USES[form], name, form, error)
                elif type(error) not in (
                    InputError,
                    HubRefusalError,
                ):  # a mirror may lack it
                    missed = name, error
                continue
            finally:
                self.waited += time.monotonic() - started
            if missed:
                self._go_without("the preferred encoder", missed[0], form, missed[1])
                missed = None
            yield fetched

    def _go_without(self, use: str, name: str, form: Form, error: TextmillError) -> None:
        self.on_note(f"Going on without {use}. {error}")
        if isinstance(error, UnavailableError | HubRefusalError):
            self.unreachable[form] = name


def pretrained_in(part: object) -> Iterator[str]:
    """The name and revision of each encoder in a model."""
    if isinstance(part, Encoder):
        yield f"{part.name}@{part.revision}"
    elif isinstance(part, list):
        for member in part:
            yield from pretrained_in(member)
    elif is_dataclass(part):
        yield from pretrained_in([getattr(part, each.name) for each in fields(part)])


def encoder_fingerprint(job: Job) -> list[str]:
    """Digests of the encoder folders that a job names. They change when a folder's files do."""
    names: list[object] = [job.encoder]
    for settings in (job.search, *job.variants.values()):
        choices = settings.get("encoder")
        names += choices if isinstance(choices, list) else [choices]
    return [
        find_checkpoint(name, formats).revision
        for name in names
        if name and isinstance(name, str) and Path(name).expanduser().is_dir()
        for formats in (ONNX, (SAFETENSORS,))  # one is used frozen, and the other fine-tuned
    ]

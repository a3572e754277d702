"""Chooses and loads a job's pretrained encoder, and falls back on another where it must."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from textmill.config.job import Job
from textmill.errors import InputError, MissingExtraError, TextmillError, UnavailableError
from textmill.neural import hub
from textmill.neural.checkpoint import ONNX, SAFETENSORS, find_checkpoint
from textmill.neural.download import HubRefusalError
from textmill.neural.encoder import Encoder
from textmill.neural.windows import windows_to_read
from textmill.system.environment import available_memory, cores
from textmill.training.defaults import has_titles
from textmill.training.records import EncoderUse
from textmill.training.state import SearchState

T = TypeVar("T")
_LARGE_TRAINING_BYTES = 8e9  # about what fine-tuning the large multilingual model takes at its peak
_MISSING: dict[EncoderUse, str] = {"encoder": "a pretrained model", "checkpoint": "fine-tuning"}


def encoder_names(state: SearchState, share: float) -> list[str]:
    """The encoders that suit this share of the budget, the most accurate first.

    One that the job names is checked now, so that a wrong name is reported before any search.
    """
    if named := state.job.encoder:
        # These errors are reported later, on loading, and the run then goes on without an encoder.
        with suppress(UnavailableError, MissingExtraError), state.budget.paused():
            hub.check_encoder(named)
        return [named]
    core_seconds = share * state.budget.core_seconds(state.workers.slots)
    return hub.encoders_to_freeze(state.examples.texts, core_seconds, _max_windows(state))


def frozen_encoders(state: SearchState) -> Iterator[Encoder]:
    """Each of `state.encoder_names` that loads, and meets `max_latency_ms`."""
    job, names = state.job, state.encoder_names
    load = partial(hub.open_encoder, max_windows=_max_windows(state))
    for encoder in _load_each(state, names, load, "encoder"):
        is_last = encoder.name == names[-1]
        # If there is a faster one to fall back on, leave time for the rest of the model.
        if state.is_fast_enough(encoder.transform, times=1 if is_last else 1.5):
            yield encoder
            continue
        state.slow_encoders.add(encoder.name)
        if is_last:
            limit = f"{job.max_latency_ms:g} ms a text"
            state.note(f"{encoder.name} is left out: it alone takes over {limit}.")


def middle_encoder(state: SearchState, name: str) -> Encoder | None:
    """The small encoder for the middle of a cascade, or None if it does not load."""
    return _extra_encoder(state, name, "the small encoder that makes the model faster")


def second_encoder(state: SearchState) -> Encoder | None:
    """The encoder to use beside `state.encoder` when labels are few, if the job allows one."""
    first = state.encoder
    if not first or state.job.encoder or first.name not in hub.SECOND_ENCODERS:
        return None
    if not state.is_fast_enough(first.transform, times=3):
        return None
    what = "the second encoder, which makes up for few labels"
    return _extra_encoder(state, hub.SECOND_ENCODERS[first.name], what)


def _extra_encoder(state: SearchState, name: str, what: str) -> Encoder | None:
    state.listener.on_status(f"Loading {name}")
    try:
        with state.budget.paused():
            return hub.open_encoder(name, _max_windows(state))
    except TextmillError as error:
        _go_on_without(state, what, name, error, "encoder")
        return None


def encoder_to_fine_tune(state: SearchState, share: float, may_be_large: bool) -> str | None:
    """The name of the best encoder that can be fine-tuned in this share of the remaining time."""
    named, texts = state.job.encoder, state.workspace.batch.texts
    core_seconds = share * state.budget.core_seconds(cores())
    large = may_be_large and available_memory() >= _LARGE_TRAINING_BYTES
    names = [named] if named else hub.encoders_to_fine_tune(texts, core_seconds, may_be_large=large)
    names = [name for name in names if name not in state.slow_encoders]
    checkpoints = _load_each(state, names, hub.find_trainable, "checkpoint")
    return next((checkpoint.name for checkpoint in checkpoints), None)


def _max_windows(state: SearchState) -> int:
    return windows_to_read(state.examples.texts, has_titles(state.split.train))


def _load_each(
    state: SearchState, names: list[str], load: Callable[[str], T], use: EncoderUse
) -> Iterator[T]:
    """Yield each model that loads, and tell the user of those that do not."""
    skipped: tuple[str, TextmillError] | None = None
    for name in names:
        state.listener.on_status(f"Loading {name}")
        try:
            with state.budget.paused():
                loaded = load(name)
        except TextmillError as error:
            is_bad_model = isinstance(error, InputError) and type(error) is not MissingExtraError
            if is_bad_model and state.job.encoder:
                raise
            if name == names[-1]:
                _go_on_without(state, _MISSING[use], name, error, use)
            elif not is_bad_model:  # a mirror of the hub may lack it, which is not worth a note
                skipped = name, error
            continue
        if skipped:
            _go_on_without(state, "the preferred encoder", *skipped, use)
            skipped = None
        yield loaded


def _go_on_without(
    state: SearchState, what: str, name: str, error: TextmillError, use: EncoderUse
) -> None:
    state.note(f"Going on without {what}. {error}")
    if isinstance(error, UnavailableError | HubRefusalError):
        state.unreachable[use] = name  # so that the next run tries again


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

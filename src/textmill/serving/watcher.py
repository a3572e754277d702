"""Keeps in memory the version that a reference such as `spam` or `spam@challenger` stands for."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from textmill.errors import TextmillError
from textmill.serving.metrics import Metrics
from textmill.store.registry import Registry, Version
from textmill.system.environment import without_secrets

if TYPE_CHECKING:
    from textmill.models.model import Model

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RELOAD_SECONDS = 10.0  # between tries at a version that will not load
_WARM_UP = [f"Text {n} warms the model up, with @a #tag and 🙂: is it ready?" for n in range(32)]
_FAST_SECONDS = 0.004  # for all of those


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A version, loaded and warm. A request keeps to the one that it began with."""

    version: Version
    model: "Model"
    fast: bool  # a few rows take less time than handing them to a thread would be worth


class AliasWatcher:
    def __init__(self, registry: Registry, reference: str, metrics: Metrics) -> None:
        self.reference = reference
        self.problem: str | None = None  # why `loaded` may be out of date
        self._registry = registry
        self._metrics = metrics
        self._failed: tuple[str, float, str] | None = None  # a source, when, and why
        self.loaded = self._load(registry.resolve(reference))
        self._publish()

    @property
    def age_seconds(self) -> float:
        return (datetime.now(UTC) - self.loaded.version.created).total_seconds()

    def watch(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            self.refresh()

    def refresh(self) -> None:
        try:
            self._catch_up()
            self.problem = None
        except Exception as error:  # whatever it was, the old version goes on serving
            problem = _describe(error)
            if problem != self.problem:
                logger.warning("Still serving %s. %s", self.loaded.version, problem)
            self.problem = problem
        self._publish()

    def _catch_up(self) -> None:
        wanted, current = self._registry.resolve(self.reference), self.loaded.version
        if (wanted.number, wanted.source) == (current.number, current.source):
            return
        if self._failed:
            source, when, why = self._failed
            if source == wanted.source and time.monotonic() < when + _RELOAD_SECONDS:
                raise TextmillError(why)
        try:
            self.loaded = self._load(wanted)
        except TextmillError as error:
            self._failed = wanted.source, time.monotonic(), str(error)
            raise
        logger.info("Now serving %s.", wanted)

    def _load(self, version: Version) -> LoadedModel:
        try:
            model = self._registry.load(version)
            model.answers(model.inputs.batch(_WARM_UP[:1]), explain=True)
            fast = any(_processor_seconds(model) < _FAST_SECONDS for _ in range(3))
        except Exception as error:
            raise TextmillError(f"{version} will not load: {_describe(error)}") from error
        return LoadedModel(version, model, fast)

    def _publish(self) -> None:
        self._metrics.version(self.reference).set(self.loaded.version.number)
        self._metrics.age(self.reference).set(self.age_seconds)
        self._metrics.stale(self.reference).set(self.problem is not None)


def _processor_seconds(model: "Model") -> float:
    start = time.thread_time()  # under load, the wall clock would count other threads' work
    model.answers(model.inputs.batch(_WARM_UP))
    return time.thread_time() - start


def _describe(error: Exception) -> str:
    known = isinstance(error, TextmillError)
    return without_secrets(str(error) if known else f"{type(error).__name__}: {error}")

"""Keeps a model loaded, and reloads it when its alias moves or its export is replaced."""

import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from textmill.errors import TextmillError
from textmill.exporting.folder import Export, find_source
from textmill.models.latency import first_stage, slowest_path
from textmill.serving.metrics import Metrics
from textmill.store.registry import Registry, Version
from textmill.system.environment import without_secrets

if TYPE_CHECKING:
    from textmill.models.model import Model

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RELOAD_SECONDS = 10.0  # between tries at a version that will not load
_WARM_UP = [f"Text {n} warms the model up, with @a #tag and 🙂: is it ready?" for n in range(32)]
_FAST_SECONDS = 0.004  # of CPU time for all those texts


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A model version in memory. A request uses the same one from start to end."""

    version: Version
    model: "Model"
    fast: bool  # its first stage can run on the event loop, which saves a switch of threads


def served_name(registry: Registry, reference: str) -> str:
    """The name under which a reference is served: itself, or for an export its model's name."""
    source = find_source(reference, registry)
    version = source.resolve(reference)
    return version.name if isinstance(source, Export) else reference


class AliasWatcher:
    """Holds the version that a reference points to: `spam`, `spam@challenger`, or an export."""

    def __init__(self, registry: Registry, reference: str, metrics: Metrics) -> None:
        self.reference = served_name(registry, reference)
        self.problem: str | None = None  # why `loaded` may be out of date
        self._source = find_source(reference, registry)
        self.is_export = isinstance(self._source, Export)
        self._metrics = metrics
        # The last load that failed, so that it is not retried at every poll.
        self._failed: tuple[str, float, str] | None = None  # source, time and message
        self.loaded = self._load(self._source.resolve(reference))
        self._update_metrics()

    @property
    def age_seconds(self) -> float:
        return (datetime.now(UTC) - self.loaded.version.created).total_seconds()

    def watch(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            self.refresh()

    def refresh(self) -> None:
        """Switch versions if the alias has moved. On failure, keep the old one and say why."""
        try:
            self._load_if_moved()
            self.problem = None
        except Exception as error:  # whatever it was, the old version goes on serving
            problem = _describe(error)
            if problem != self.problem:
                logger.warning("Still serving %s. %s", self.loaded.version, problem)
            self.problem = problem
        self._update_metrics()

    def _load_if_moved(self) -> None:
        wanted, current = self._source.resolve(self.reference), self.loaded.version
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
            model = self._source.load(version)
            model.answers(model.inputs.batch(_WARM_UP[:1]), explain=True)
            slowest_path(model).answers(model.inputs.batch(_WARM_UP[:1]))  # loads every stage
            fast = any(_cpu_seconds(first_stage(model)) < _FAST_SECONDS for _ in range(3))
        except Exception as error:
            raise TextmillError(f"{version} will not load: {_describe(error)}") from error
        return LoadedModel(version, model, fast)

    def _update_metrics(self) -> None:
        self._metrics.version(self.reference).set(self.loaded.version.number)
        self._metrics.age(self.reference).set(self.age_seconds)
        self._metrics.stale(self.reference).set(self.problem is not None)


def _cpu_seconds(model: "Model") -> float:
    start = time.thread_time()  # under load, the wall clock would count other threads' work
    model.answers(model.inputs.batch(_WARM_UP))
    return time.thread_time() - start


def _describe(error: Exception) -> str:
    known = isinstance(error, TextmillError)
    return without_secrets(str(error) if known else f"{type(error).__name__}: {error}")

"""The shadow process. It scores rows that were already answered, at the lowest priority.

It is a process and not a thread, because a thread would take the GIL from the requests.
"""

import os
import signal
import time
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from textmill.models.latency import slowest_path
from textmill.store.connection import Store
from textmill.store.registry import Registry
from textmill.store.shadow_records import RecordFile, ShadowRecord
from textmill.system.environment import without_secrets

if TYPE_CHECKING:
    from textmill.models.model import Model

# An answered row: the version, the request's `min_confidence`, the Unix time, the row, its id, and
# its label or labels. It is a plain tuple, as the server builds and pickles one for every row.
Served: TypeAlias = tuple[str, float, float, Any, str | None, Any]
_LOWEST_PRIORITY = 19


class Traffic(NamedTuple):
    served: list[Served]
    dropped_rows: int


def score_traffic(server: Connection, reference: str, log: Path | None) -> None:
    """Score what the server sends, until it closes the connection."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    scorer, said = ShadowScorer(Registry(Store()), reference, log), None
    with suppress(Exception):  # `score` will report it
        scorer.load(str(scorer.registry.resolve(reference)))
    _lower_priority()
    with suppress(EOFError, OSError):
        while True:
            server.send(None if scorer.status == said else scorer.status)
            said = scorer.status
            scorer.score(server.recv())


class ShadowScorer:
    """Scores traffic with the version that `reference` names now, and keeps the records."""

    def __init__(self, registry: Registry, reference: str, log: Path | None) -> None:
        self.registry = registry
        self.status: str | None = None  # a sentence for the server's log
        self.load = lru_cache(maxsize=2)(self._load)
        self._reference, self._log = reference, log
        self._files: dict[tuple[str, str], RecordFile] = {}

    def score(self, traffic: Traffic) -> None:
        groups: defaultdict[tuple[str, float, bool], list[Served]] = defaultdict(list)
        for each in traffic.served:
            version, min_confidence, _, row, *_ = each
            groups[version, min_confidence, isinstance(row, str)].append(each)
        dropped = traffic.dropped_rows
        for (version, min_confidence, _), served in groups.items():
            try:
                self._score_group(version, min_confidence, served, dropped)
            except Exception as error:  # whatever it was, the server goes on
                self.status = without_secrets(f"The shadow {self._reference} failed: {error}")
            dropped = 0

    def _score_group(
        self, version: str, min_confidence: float, served: list[Served], dropped: int
    ) -> None:
        shadow = str(self.registry.resolve(self._reference))
        if shadow == version:
            self.status = f"The shadow is idle, since {self._reference} is the version served."
            return
        _, _, times, rows, ids, labels = map(list, zip(*served, strict=True))
        model = self.load(shadow)
        if (version, shadow) not in self._files:
            self._files[version, shadow] = RecordFile(self._log, version, shadow, times[0])
        file = self._files[version, shadow]
        record = file.record
        record.dropped_rows += dropped
        try:
            batch = model.inputs.batch(rows)
            answers = model.answers(batch, top_k=1, min_confidence=min_confidence)
        except Exception:
            record.failed_rows += len(rows)
            file.save()
            raise
        for row_id, label, answer in zip(ids, labels, answers, strict=True):
            if label != answer.get("labels", answer.get("label")):
                record.differing_rows += 1
                record.differing_ids += [row_id] if row_id else []
        record.rows += len(rows)
        _time_one_row(record, self.load(version), model, rows[0])
        file.save()
        self.status = f"Shadowing {version} with {shadow}."

    def _load(self, version: str) -> "Model":
        model = self.registry.load(self.registry.resolve(version))
        slowest_path(model).answers(model.inputs.batch(["Warm up."]))  # loads every stage
        return model


def _time_one_row(record: ShadowRecord, served: "Model", shadow: "Model", row: Any) -> None:
    """Time both versions in processor time, since this process has the lowest priority."""
    for model, times in ((served, record.served_ms), (shadow, record.shadow_ms)):
        model.answers(model.inputs.batch([row]))  # so that both start with warm caches
        started = time.process_time()
        model.answers(model.inputs.batch([row]))
        times.append(round(1000 * (time.process_time() - started), 3))


def _lower_priority() -> None:
    """On Linux, each thread has a priority of its own. 0 stands for the caller."""
    for thread in [0, *(int(task.name) for task in Path("/proc/self/task").glob("*"))]:
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, thread, _LOWEST_PRIORITY)

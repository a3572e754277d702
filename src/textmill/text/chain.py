"""Runs text steps in order: once for each distinct text, and on all cores if there are many."""

import multiprocessing
import time
from dataclasses import dataclass

from textmill.parts import Part
from textmill.system.environment import cores
from textmill.text.base import Step
from textmill.text.normal_forms import normal_form

_SAMPLE_TEXTS = 500
_SECONDS_WORTH_A_WORKER = 2.0  # about what it costs to start one and fill its caches
_WORKER_IDLE_SECONDS = 10


@dataclass(frozen=True, eq=False)
class Chain(Part, kind="chain"):
    """Text steps, with the names that they were built from."""

    names: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()

    def apply(self, texts: list[str]) -> list[str]:
        """Each text cleaned, its tokens joined by single spaces. With no steps, `texts` itself."""
        if not self.steps:
            return texts
        distinct = list(dict.fromkeys(texts))
        cleaned = dict(zip(distinct, self._clean_on_enough_cores(distinct), strict=True))
        return [cleaned[text] for text in texts]

    def _clean_on_enough_cores(self, texts: list[str]) -> list[str]:
        """Steps differ a hundredfold in cost, so a timed sample decides how many workers to use."""
        cleaned = self._clean_all(texts[:_SAMPLE_TEXTS])  # untimed: it pays for imports and tables
        started = time.thread_time()
        cleaned += self._clean_all(texts[_SAMPLE_TEXTS : 2 * _SAMPLE_TEXTS])
        rest = texts[2 * _SAMPLE_TEXTS :]
        seconds_left = (time.thread_time() - started) * len(rest) / _SAMPLE_TEXTS
        workers = min(cores(), int(seconds_left / _SECONDS_WORTH_A_WORKER))
        # A daemonic process, such as a Dask worker, may have no children.
        if workers < 2 or multiprocessing.current_process().daemon:
            return cleaned + self._clean_all(rest)
        return cleaned + self._clean_in_processes(rest, workers)

    def _clean_in_processes(self, texts: list[str], workers: int) -> list[str]:
        from joblib import Parallel, delayed

        # loky neither forks our threads nor runs the user's script again, as `spawn` would.
        parallel = Parallel(
            workers, backend="loky", max_nbytes=None, idle_worker_timeout=_WORKER_IDLE_SECONDS
        )
        shares = parallel(delayed(self._clean_all)(texts[i::workers]) for i in range(workers))
        cleaned = [""] * len(texts)
        for first, share in enumerate(shares):
            cleaned[first::workers] = share
        return cleaned

    def _clean_all(self, texts: list[str]) -> list[str]:
        return [self._clean(text) for text in texts]

    def _clean(self, text: str) -> str:
        text = normal_form("NFC", text)
        for step in self.steps:
            text = step.apply(text)
        return " ".join(text.split())

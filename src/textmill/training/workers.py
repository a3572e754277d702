"""The workers that run trials: an interface that local threads and a Dask cluster both meet."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from textmill.errors import TextmillError
from textmill.system.environment import cores

T = TypeVar("T")


class FatalCallError(TextmillError):
    """A call killed or stalled every worker that tried it. Other calls may still succeed."""


class Workers(Protocol):
    """A pool that runs function calls."""

    @property
    def remote(self) -> bool:
        """Whether the workers are other processes, which need their own copy of the data."""

    @property
    def slots(self) -> int:
        """How many calls can run at once. It changes as workers come and go."""

    def share(self, value: T) -> T:
        """Mark `value` to be sent to each worker only once, and return it."""

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...


@dataclass(frozen=True)
class _Threads:
    pool: ThreadPoolExecutor
    slots: int
    remote = False

    def share(self, value: T) -> T:
        return value

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self.pool.submit(function, *arguments)


@contextmanager
def local_workers() -> Iterator[Workers]:
    """Yield a pool with a thread for each core. The heavy loops release the GIL."""
    pool = ThreadPoolExecutor(cores(), "trial")
    try:
        with threadpool_limits(1, "blas"):  # BLAS's own threads would compete with these
            yield _Threads(pool, cores())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_in_order(
    workers: Workers, function: Callable[..., T], items: Iterable[Any], *shared: Any
) -> Iterator[T]:
    """Yield `function(*shared, item)` for each item, reading ahead only to keep workers busy."""
    running: deque[Future[T]] = deque()
    for item in items:
        running.append(workers.submit(function, *shared, item))
        while len(running) >= 2 * workers.slots:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()

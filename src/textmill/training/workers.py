"""Where trials run. A search asks for no more than this, so threads and a cluster share one."""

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
    """A call ended every worker that took it. Others may still succeed."""


class Workers(Protocol):
    @property
    def remote(self) -> bool:
        """Whether each worker has a memory of its own."""

    @property
    def slots(self) -> int:
        """How many calls can run at once. It changes as workers come and go."""

    def share(self, value: T) -> T:
        """Give `value` back. From now on it goes to a worker once, however many calls take it."""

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
    """A thread for each core. The heavy loops release the GIL."""
    pool = ThreadPoolExecutor(cores(), "trial")
    try:
        with threadpool_limits(1, "blas"):  # its own threads would only fight ours
            yield _Threads(pool, cores())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_in_order(
    workers: Workers, function: Callable[..., T], items: Iterable[Any], *shared: Any
) -> Iterator[T]:
    """`function(*shared, item)` for each item, reading only far enough ahead to keep all busy."""
    running: deque[Future[T]] = deque()
    for item in items:
        running.append(workers.submit(function, *shared, item))
        while len(running) >= 2 * workers.slots:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()

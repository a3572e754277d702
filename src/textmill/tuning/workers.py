"""Where trials run. A search asks for no more than this, so threads and a cluster share one."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from textmill.environment import cores

T = TypeVar("T")


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many calls can run at once."""

    def share(self, value: Any) -> Any:
        """Send `value` to every worker, once. The answer stands for it among `submit`'s arguments."""

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...


@dataclass(frozen=True)
class _Threads:
    pool: ThreadPoolExecutor
    slots: int

    def share(self, value: Any) -> Any:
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

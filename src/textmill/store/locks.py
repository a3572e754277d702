"""Locks between the processes of one machine. A lock is freed if its holder dies."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from textmill.errors import TextmillError
from textmill.system.environment import home


def training_lock(name: str, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
    """Keep runs of one job from overlapping. `on_wait` is called once if another is running."""
    return file_lock(home(), "training", name, on_wait)


@contextmanager
def file_lock(
    folder: Path, purpose: str, name: str, on_wait: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Hold a lock file under `folder`. `on_wait` is called once if another process has it."""
    from filelock import FileLock, Timeout

    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    lock = FileLock(folder / "locks" / f"{purpose}-{digest}")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    except OSError as error:
        raise TextmillError(f"Cannot write to the store in {folder}: {error}") from error
    try:
        yield
    finally:
        lock.release()

"""A sign of life for other machines, which cannot see our processes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from textmill.errors import TextmillError


@contextmanager
def heartbeat(beat: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `beat` at intervals from a thread. One that fails is made up for by the next."""
    stop = threading.Event()

    def keep_beating() -> None:
        while not stop.wait(seconds):
            with suppress(TextmillError):
                beat()

    threading.Thread(target=keep_beating, name="textmill-heartbeat", daemon=True).start()
    try:
        yield
    finally:
        stop.set()

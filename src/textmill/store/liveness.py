"""Telling whether the process that started a run is still alive.

On the same machine, its process id tells. From another machine, only its heartbeat does.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from textmill.errors import TextmillError

HEARTBEAT_TAG = "textmill.heartbeat"
PROCESS_TAG = "textmill.process"
HEARTBEAT_SECONDS = 60
SILENCE_SECONDS = 30 * 60  # far more than a stall, or the difference between two clocks


@contextmanager
def heartbeat(beat: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `beat` every `seconds` from a thread, and carry on if a call fails."""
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


def owner_tags() -> dict[str, str]:
    """The tags that mark a run as this process's."""
    owner = f"{_machine()} {os.getpid()} {_started(os.getpid()):.2f}"
    return {PROCESS_TAG: owner, HEARTBEAT_TAG: str(int(time.time()))}


def is_gone(tags: Mapping[str, str]) -> bool:
    """Whether the process that wrote these `owner_tags` has ended. False if there are none."""
    import psutil

    try:
        machine, pid, started = tags[PROCESS_TAG].rsplit(" ", 2)
        if machine != _machine():
            return time.time() - int(tags[HEARTBEAT_TAG]) > SILENCE_SECONDS
        pid_was_reused = abs(_started(int(pid)) - float(started)) > 1
        return pid_was_reused or psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except (KeyError, ValueError, psutil.AccessDenied):
        return False


def _machine() -> str:
    """An id for this boot of this machine or container. Host names alone are not unique."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
        return f"{socket.gethostname()}/{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return socket.gethostname()


def _started(pid: int) -> float:
    """When the process started, in seconds since boot, so that changing the clock is harmless."""
    import psutil

    return psutil.Process(pid).create_time() - psutil.boot_time()

"""Whether the process that started a run is still there."""

import os
import socket
import time
from collections.abc import Mapping
from pathlib import Path

import psutil

HEARTBEAT_TAG = "textmill.heartbeat"
PROCESS_TAG = "textmill.process"
HEARTBEAT_SECONDS = 60
SILENCE_SECONDS = 30 * 60  # far more than a stall, or the difference between two clocks


def owner_tags() -> dict[str, str]:
    """The tags that mark a run as this process's."""
    owner = f"{_machine()} {os.getpid()} {_started(psutil.Process()):.2f}"
    return {PROCESS_TAG: owner, HEARTBEAT_TAG: str(int(time.time()))}


def is_gone(tags: Mapping[str, str]) -> bool:
    """False for a run that is alive, and for one that textmill did not start."""
    try:
        machine, pid, started = tags[PROCESS_TAG].rsplit(" ", 2)
        if machine != _machine():
            return time.time() - int(tags[HEARTBEAT_TAG]) > SILENCE_SECONDS
        process = psutil.Process(int(pid))
        pid_was_reused = abs(_started(process) - float(started)) > 1
        return pid_was_reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except (KeyError, ValueError, psutil.AccessDenied):
        return False


def _machine() -> str:
    """The same wherever process ids mean the same. Containers and cloned hosts share names."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
        return f"{socket.gethostname()}/{boot}/{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return socket.gethostname()


def _started(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()  # setting the clock does not move this

"""A process for each scheduled run, so that its memory is freed and a crash ends only that run.

Each is forked from a fork server that has already imported the libraries, so it starts at once.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from datetime import datetime
from multiprocessing.connection import Connection
from typing import Any
from uuid import UUID

from prefect.exceptions import ObjectNotFound, PrefectSignal

from textmill.errors import TextmillError
from textmill.monitoring.redaction import original_errors
from textmill.orchestration.launch import connected, load_flow
from textmill.orchestration.prefect_internals import execute_run
from textmill.system.environment import without_secrets
from textmill.system.terminal import show

_GRACE_SECONDS = 10
_LEAK_WARNING = "ignore:resource_tracker"  # that it freed what a killed run had left


def start_fork_server() -> None:
    """Start importing the libraries in the fork server, which ignores Ctrl-C."""
    multiprocessing.set_forkserver_preload(["textmill.orchestration.preloaded"])
    if _LEAK_WARNING not in sys.warnoptions:  # multiprocessing hands these to its helpers
        sys.warnoptions.append(_LEAK_WARNING)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, handler)


class RunProcess:
    """Executes one flow run. `parameters` bypass Prefect's server, as they may hold secrets."""

    def __init__(self, url: str, flow: str, run_id: UUID, parameters: dict[str, Any]) -> None:
        self.flow, self.run_id = flow, run_id
        start_fork_server()
        context = multiprocessing.get_context("forkserver")
        theirs, self._parent_alive = context.Pipe(duplex=False)
        self._scratch = tempfile.TemporaryDirectory(prefix="textmill-", ignore_cleanup_errors=True)
        arguments = (theirs, self._scratch.name, url, flow, run_id, parameters)
        self._process = context.Process(target=_run, args=arguments)
        with theirs:
            self._process.start()

    def ends_within(self, seconds: float) -> bool:
        self._process.join(seconds)
        return not self._process.is_alive()

    def close(self) -> None:
        """Stop the process and its children if they still run, and delete its temporary files."""
        assert self._process.pid
        try:
            self._process.terminate()
            self._process.join(_GRACE_SECONDS)
        finally:
            self._parent_alive.close()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.join()
        self._process.close()
        self._scratch.cleanup()


def log(flow: str, text: str, style: str | None = None) -> None:
    """Print one line of the schedule's log."""
    with suppress(OSError):  # it may go to a file on a disk that is full
        show(f"{datetime.now():%Y-%m-%d %H:%M:%S} {flow}: {without_secrets(text)}", style)


def _run(
    parent_alive: Connection,
    scratch: str,
    url: str,
    name: str,
    run_id: UUID,
    parameters: dict[str, Any],
) -> None:
    def end_with_parent() -> None:
        parent_alive.poll(None)  # returns when the pipe closes
        os.killpg(0, signal.SIGKILL)

    os.setsid()
    os.environ["TMPDIR"] = tempfile.tempdir = scratch  # the parent deletes it
    threading.Thread(target=end_with_parent, daemon=True).start()
    flow = load_flow(name)
    try:
        with connected(url), original_errors():
            result = execute_run(flow, run_id, parameters)
    except (PrefectSignal, ObjectNotFound):  # it was paused, cancelled or deleted
        return None  # the scheduler reports that
    except Exception as error:  # the failure log has the traceback
        cause = str(error) if isinstance(error, TextmillError) else repr(error)
        return log(name, f"Failed. {cause}", "red")
    verdict = ""
    if name == "retrain" and result.version:
        verdict = f"Version {result.version} {'is' if result.waiting else 'was'} {result.outcome}. "
    log(name, verdict + result.reason)

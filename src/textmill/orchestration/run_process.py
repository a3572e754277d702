"""A process for each scheduled run, so that its memory is given back and its death ends no more.

Each is forked from a process that has done the imports and nothing else, and so starts at once.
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

from textmill.errors import TextmillError
from textmill.monitoring.redaction import original_errors
from textmill.orchestration.launch import connected, load_flow
from textmill.system.environment import without_secrets
from textmill.system.terminal import show

_GRACE_SECONDS = 10
_TIDYING_WARNING = "ignore:resource_tracker"  # that it freed what a killed run had left


def warm_up() -> None:
    """Start on the imports, in a process that leaves Ctrl-C to us."""
    multiprocessing.set_forkserver_preload(["textmill.orchestration.preloaded"])
    if _TIDYING_WARNING not in sys.warnoptions:  # multiprocessing hands these to its helpers
        sys.warnoptions.append(_TIDYING_WARNING)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, handler)


class RunProcess:
    """`parameters` go straight to it, for they may hold secrets that Prefect must not see."""

    def __init__(self, url: str, flow: str, run_id: UUID, parameters: dict[str, Any]) -> None:
        self.run_id = run_id
        warm_up()
        context = multiprocessing.get_context("forkserver")
        theirs, self._lifeline = context.Pipe(duplex=False)
        self._scratch = tempfile.TemporaryDirectory(prefix="textmill-", ignore_cleanup_errors=True)
        arguments = (theirs, self._scratch.name, url, flow, run_id, parameters)
        self._process = context.Process(target=_run, args=arguments)
        with theirs:
            self._process.start()

    def ends_within(self, seconds: float) -> bool:
        self._process.join(seconds)
        return not self._process.is_alive()

    def close(self) -> None:
        """End it if need be, with whatever it started."""
        assert self._process.pid
        try:
            self._process.terminate()
            self._process.join(_GRACE_SECONDS)
        finally:
            self._lifeline.close()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.join()
        self._process.close()
        self._scratch.cleanup()


def report(flow: str, text: str, style: str | None = None) -> None:
    """One line of the schedule's log."""
    with suppress(OSError):  # it may go to a file on a disk that is full
        show(f"{datetime.now():%Y-%m-%d %H:%M:%S} {flow}: {without_secrets(text)}", style)


def _run(
    lifeline: Connection,
    scratch: str,
    url: str,
    name: str,
    run_id: UUID,
    parameters: dict[str, Any],
) -> None:
    def end_with_parent() -> None:
        lifeline.poll(None)
        os.killpg(0, signal.SIGKILL)

    os.setsid()
    os.environ["TMPDIR"] = tempfile.tempdir = scratch  # removed for us, however we end
    threading.Thread(target=end_with_parent, daemon=True).start()
    flow = load_flow(name)
    from prefect.flow_engine import load_flow_run, run_flow_sync

    try:
        with connected(url), original_errors():
            result: Any = run_flow_sync(flow, load_flow_run(run_id), parameters)
    except Exception as error:  # Prefect has the traceback
        cause = str(error) if isinstance(error, TextmillError) else repr(error)
        return report(name, f"Failed. {cause}", "red")
    verdict = ""
    if name == "retrain" and result.version:
        verdict = f"Version {result.version} was {'' if result.promoted else 'not '}promoted. "
    report(name, verdict + result.reason)

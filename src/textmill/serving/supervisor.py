"""Several workers on one socket: starts them, replaces one that dies, and stops them all."""

import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from prometheus_client.multiprocess import mark_process_dead

from textmill.errors import TextmillError
from textmill.serving.metrics import SHARED_FOLDER
from textmill.serving.worker import DRAIN_SECONDS, Plan, work

_RESTART_SECONDS = 1


class _Worker:
    def __init__(self, plan: Plan, listener: socket.socket) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would share SQLite's connections
        self._report, sender = context.Pipe(duplex=False)
        self.process = context.Process(target=_run, args=(plan, listener, sender))
        self.process.start()
        sender.close()

    def wait_until_ready(self) -> None:
        try:
            failure = self._report.recv()
        except EOFError:
            raise TextmillError("A worker died while it was loading the models.") from None
        if failure:
            raise failure

    def last_words(self) -> str:
        """Why it could not start, if that is how it ended."""
        with suppress(EOFError):
            if self._report.poll() and (failure := self._report.recv()):
                return f" {failure}"
        return ""


def supervise(
    plan: Plan, listener: socket.socket, count: int, on_ready: Callable[[], None]
) -> None:
    """Runs until KeyboardInterrupt."""
    workers: list[_Worker] = []
    with tempfile.TemporaryDirectory(prefix="textmill-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        try:
            workers.extend(_Worker(plan, listener) for _ in range(count))
            for worker in workers:
                worker.wait_until_ready()
            on_ready()
            while True:
                wait([worker.process.sentinel for worker in workers])
                time.sleep(_RESTART_SECONDS)
                for position, worker in enumerate(workers):
                    if (status := worker.process.exitcode) is not None:
                        news = f"A worker ended with {status}; starting another."
                        print(news + worker.last_words(), file=sys.stderr)
                        mark_process_dead(worker.process.pid)  # type: ignore[no-untyped-call]
                        workers[position] = _Worker(plan, listener)
        finally:
            listener.close()
            _stop(workers)
            del os.environ[SHARED_FOLDER]


def _stop(workers: list[_Worker]) -> None:
    deadline = time.monotonic() + DRAIN_SECONDS + 3
    try:
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.process.join(max(0, deadline - time.monotonic()))
    finally:  # out of time, or a second signal
        for worker in workers:
            worker.process.kill()


def _run(plan: Plan, listener: socket.socket, report: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # while loading, Ctrl-C is the supervisor's
    try:
        work(plan, listener, lambda: report.send(None))
    except TextmillError as error:
        report.send(error)
        sys.exit(1)

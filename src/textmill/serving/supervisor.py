"""Several worker processes on one socket. Uvicorn starts them, and replaces any that dies."""

import os
import socket
import sys
import tempfile
from collections.abc import Callable

import uvicorn
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.supervisors import Multiprocess

from textmill.errors import TextmillError
from textmill.serving.metrics import SHARED_FOLDER


class Supervisor(Multiprocess):
    """Uvicorn's supervisor, which also says when the workers are ready and shares their metrics."""

    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, on_ready: Callable[[], None]
    ) -> None:
        super().__init__(config, [listener])
        self._on_ready, self._ready = on_ready, False

    def run(self) -> None:
        with tempfile.TemporaryDirectory(prefix="textmill-metrics-") as folder:
            os.environ[SHARED_FOLDER] = folder
            try:
                super().run()
            except BaseException:
                self.terminate_all()
                self.join_all()
                raise
            finally:
                del os.environ[SHARED_FOLDER]

    def keep_subprocess_alive(self) -> None:
        if self._ready or self.should_exit.is_set():
            before = list(self.processes)
            super().keep_subprocess_alive()
            for dead in set(before) - set(self.processes):
                print(f"A worker ended with {dead.exitcode}; starting another.", file=sys.stderr)
                mark_process_dead(dead.pid)  # type: ignore[no-untyped-call]
        elif any(worker.exitcode is not None for worker in self.processes):
            raise TextmillError("A worker ended while it was loading the models.")
        elif all(worker.is_ready(timeout=1) for worker in self.processes):
            self._ready = True
            self._on_ready()

    def terminate_all(self) -> None:
        self.sockets[0].close()  # or the port would stay open, unanswered, while the workers stop
        super().terminate_all()

"""One process that answers requests: it loads the models, serves until told to stop, and drains."""

import ctypes
import gc
import logging
import multiprocessing
import signal
import socket
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from textmill.serving.access import Access
from textmill.serving.app import App
from textmill.serving.connections import IDLE_SECONDS, Connection
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import PredictionLog
from textmill.serving.service import Service
from textmill.serving.watcher import AliasWatcher
from textmill.store.connection import Store
from textmill.store.registry import Registry

DRAIN_SECONDS = 25  # within the 30 s that Kubernetes allows by default
_TIDY_SECONDS = 0.5
_GIL_SECONDS = 0.001  # the event loop waits this long for a busy thread, after each system call


@dataclass(frozen=True)
class Plan:
    """What every worker is told."""

    references: list[str]
    access: Access
    logs: dict[str, Path]


def work(plan: Plan, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    _log_to_stderr()
    registry, metrics, stopping = Registry(Store()), Metrics(), threading.Event()
    watchers = [AliasWatcher(registry, reference, metrics) for reference in plan.references]
    logs = {name: PredictionLog(path, metrics.unlogged(name)) for name, path in plan.logs.items()}
    services = [Service(watcher, metrics, logs.get(watcher.reference)) for watcher in watchers]
    server = _Server(App(services, plan.access, metrics), on_ready)
    chores = [*(f.watch for f in watchers), *(log.keep_writing for log in logs.values())]
    for chore in [*chores, _keep_returning_memory]:
        threading.Thread(target=chore, args=[stopping], daemon=True).start()
    gc.collect()
    gc.freeze()  # or each full collection would pause to walk every imported module
    sys.setswitchinterval(_GIL_SECONDS)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again once it has drained
        signal.signal(stop, server.handle_exit)
    try:
        server.run([listener])
    finally:
        stopping.set()
        for log in logs.values():
            log.flush()


class _Server(uvicorn.Server):
    def __init__(self, app: App, on_ready: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            http=Connection,
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_lame_duck=1,  # tells busy clients to reconnect, rather than cutting them off
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        super().__init__(config)
        self._app = app
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        supervisor = multiprocessing.parent_process()
        return await super().on_tick(counter) or bool(supervisor and not supervisor.is_alive())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.pages.draining = True
        await super().shutdown(sockets)


def _keep_returning_memory(stopping: threading.Event) -> None:
    """glibc would hold on to all that an old version or a huge request once took."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
    while trim and not stopping.wait(_TIDY_SECONDS):
        trim(0)


def _log_to_stderr() -> None:
    logger = logging.getLogger("textmill.serving")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)

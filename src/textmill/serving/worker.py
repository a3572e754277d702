"""Sets up a process that answers requests: loads the models and starts the background threads."""

import ctypes
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

from textmill.errors import TextmillError
from textmill.serving.access import Access
from textmill.serving.app import App
from textmill.serving.feedback import FeedbackService
from textmill.serving.job_tags import JobTags
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import LogSettings, PredictionLog
from textmill.serving.service import Service
from textmill.serving.shadow import Shadow
from textmill.serving.watcher import AliasWatcher
from textmill.store.connection import Store
from textmill.store.registry import Registry

_TRIM_SECONDS = 0.5
_GIL_SECONDS = 0.001  # the event loop waits this long for a busy thread, after each system call


def load_app(
    registry: Registry,
    references: list[str],
    access: Access,
    logs: dict[str, LogSettings],
    shadows: dict[str, str],
) -> App:
    """Return the application with its models loaded. Its threads last as long as the process."""
    _log_to_stderr()
    metrics, services = Metrics(), []
    for reference in references:
        watcher = AliasWatcher(registry, reference, metrics)
        name, job = watcher.reference, JobTags(registry, watcher)
        _start_thread(watcher.watch)
        log = PredictionLog(logs[name], job, metrics.unlogged(name)) if logs else None
        feedback = None if watcher.is_export else FeedbackService(watcher, registry.store, job, log)
        if log:
            _start_thread(log.keep_writing)
            _start_thread(job.watch)
        shadow = None
        if name in shadows:
            shadow = Shadow(shadows[name], logs[name].path if logs else None)
            _start_thread(shadow.keep_sending)
        services.append(Service(watcher, metrics, log, feedback, shadow))
    _start_thread(_keep_returning_memory)
    gc.collect()
    gc.freeze()  # or each full collection would pause to walk every imported module
    sys.setswitchinterval(_GIL_SECONDS)
    return App(services, access, metrics)


def load_app_in_child(
    references: list[str], access: Access, logs: dict[str, LogSettings], shadows: dict[str, str]
) -> App:
    """Return the application for a worker process that the supervisor has started."""
    _start_thread(_stop_with_parent)
    try:
        return load_app(Registry(Store()), references, access, logs, shadows)
    except TextmillError as error:
        # Uvicorn's own status for a failed start would stop the healthy workers too.
        sys.exit(str(error))


def _start_thread(target: Callable[[], None]) -> None:
    threading.Thread(target=target, daemon=True).start()


def _stop_with_parent() -> None:
    """Stop this worker if the supervisor is killed. Uvicorn would leave it holding the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _keep_returning_memory() -> None:
    """Give freed memory back to the system. glibc would keep all that an old version once took."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        time.sleep(_TRIM_SECONDS)
        trim(0)


def _log_to_stderr() -> None:
    logger = logging.getLogger("textmill.serving")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)

"""Runs a flow from the command line or from Python, with nothing to start beforehand."""

import gc
import importlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from textmill.flows.temporary_server import TemporaryServer

_temporary_server = cache(TemporaryServer)


def run_flow(name: str, *arguments: Any) -> Any:
    """Call the flow `name` of the module `name`. It is imported here, while the server starts."""
    url = os.environ.get("PREFECT_API_URL")
    server = None if url else _temporary_server()
    with _without_garbage_collection():
        flow = getattr(importlib.import_module(f"textmill.flows.{name}"), name)
    from prefect.settings import PREFECT_API_URL, temporary_settings

    url = url or PREFECT_API_URL.value() or (server and server.url)  # a profile may name one
    with temporary_settings({PREFECT_API_URL: url}), _quiet_console():
        return flow(*arguments)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Importing Prefect and Great Expectations makes a million objects and frees next to none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _quiet_console() -> Iterator[None]:
    """Prefect's log still reaches its server, where its UI shows it."""
    from prefect.logging.configuration import setup_logging
    from prefect.logging.handlers import PrefectConsoleHandler

    def nothing(_: logging.LogRecord) -> bool:
        return False

    setup_logging()
    handlers = [h for h in logging.getLogger().handlers if isinstance(h, PrefectConsoleHandler)]
    for handler in handlers:
        handler.addFilter(nothing)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(nothing)

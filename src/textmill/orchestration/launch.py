"""Runs a flow from the command line or from Python, with nothing to start beforehand."""

import gc
import importlib
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.request import getproxies

from textmill.errors import InputError, UnavailableError
from textmill.monitoring.redaction import original_errors
from textmill.orchestration.store_server import StoreServer
from textmill.orchestration.temporary_server import TemporaryServer
from textmill.system.environment import without_secrets

_RETRY_PAUSES = (1.0, 2.0)
_ANSWER_SECONDS = 10
_temporary_server = cache(TemporaryServer)


def run_flow(name: str, *arguments: Any) -> Any:
    """Call the flow `name` of the module `name`. It is imported here, while the server starts."""
    with ExitStack() as stack:
        store_server, named = StoreServer(), os.environ.get("PREFECT_API_URL")
        if not named and store_server.url:
            stack.enter_context(store_server.in_use())
            stack.callback(_send_the_rest)  # before we let go, for the server may then stop
        if not named and not store_server.url:
            _temporary_server()
        flow = load_flow(name)
        url = users_server() or store_server.url or _temporary_server().url
        with connected(url), original_errors():
            return flow(*arguments)


def load_flow(name: str) -> Any:
    with importing_prefect():
        return getattr(importlib.import_module(f"textmill.flows.{name}"), name)


@contextmanager
def importing_prefect() -> Iterator[None]:
    """Quickly, and without the logging set-up that would close the caller's own handlers."""
    was_enabled = gc.isenabled()
    gc.disable()  # Prefect and Great Expectations make a million objects and free next to none
    try:
        from prefect.settings import PREFECT_LOGGING_SETTINGS_PATH, temporary_settings

        nothing = Path(__file__).with_name("no_logging_setup.json")
        with temporary_settings({PREFECT_LOGGING_SETTINGS_PATH: nothing}):
            importlib.import_module("prefect.main")
            yield
    finally:
        if was_enabled:
            gc.enable()


def users_server() -> str | None:
    """The API that the environment names, once it has answered."""
    import httpx
    from prefect import settings
    from prefect.client.orchestration import get_client

    url = os.environ.get("PREFECT_API_URL")
    if not url:
        return None
    if not url.startswith(("http://", "https://")):
        raise InputError(f"PREFECT_API_URL must be an http(s) URL, not {without_secrets(url)!r}.")
    impatient: dict[Any, int] = {
        settings.PREFECT_API_REQUEST_TIMEOUT: _ANSWER_SECONDS,
        settings.PREFECT_CLIENT_MAX_RETRIES: 0,
    }
    with connected(url), settings.temporary_settings(impatient):
        client = get_client(sync_client=True)
        for pause in _RETRY_PAUSES:
            try:
                client.hello()
                return url
            except httpx.HTTPError:
                time.sleep(pause)
        client.hello()
    return url


@contextmanager
def connected(url: str) -> Iterator[None]:
    """Flows in this block use the server at `url`, and its faults come out as our own errors."""
    import httpx
    from prefect import settings

    # Prefect would also take these from a profile, `.env`, `prefect.toml` or `pyproject.toml`,
    # where they are meant for some other server.
    given = os.environ if url == os.environ.get("PREFECT_API_URL") else {}
    connection: dict[Any, Any] = {
        settings.PREFECT_API_URL: url,
        settings.PREFECT_API_KEY: given.get("PREFECT_API_KEY"),
        settings.PREFECT_API_AUTH_STRING: given.get("PREFECT_API_AUTH_STRING"),
    }
    if url.startswith("http://127.0.0.1:"):
        _bypass_proxy("127.0.0.1")
    try:
        with settings.temporary_settings(connection), _logging_to_server():
            yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        fault = f"cannot be reached ({type(error).__name__})"
        if isinstance(error, httpx.HTTPStatusError):
            fault = f"answered {error.response.status_code} {error.response.reason_phrase}"
        advice = "Check PREFECT_API_URL, or unset it to do without that server."
        raise UnavailableError(
            f"Prefect's server at {without_secrets(url)} {fault}."
            + (f" {advice}" if os.environ.get("PREFECT_API_URL") else "")
        ) from None


def _send_the_rest() -> None:
    """Prefect sends logs and task states in the background."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=_ANSWER_SECONDS)
    EventsWorker.drain_all(timeout=_ANSWER_SECONDS)


def _bypass_proxy(host: str) -> None:
    proxies = getproxies()
    if proxies.keys() & {"http", "all"} and host not in (direct := proxies.get("no", "")):
        os.environ["no_proxy"] = f"{direct},{host}".lstrip(",")


@contextmanager
def _logging_to_server() -> Iterator[None]:
    """Prefect's log goes to its UI and nowhere else, and the loggers are then put back."""
    from prefect.logging.handlers import APILogHandler

    to_server = APILogHandler()
    handlers: dict[str, logging.Handler] = {
        "great_expectations": logging.NullHandler(),  # which ignores the caller's level
        "prefect": logging.NullHandler(),
        "prefect.flow_runs": to_server,
        "prefect.task_runs": to_server,
    }
    with ExitStack() as restore:
        for name, handler in handlers.items():
            logger = logging.getLogger(name)
            restore.callback(logger.setLevel, logger.level)
            restore.callback(setattr, logger, "handlers", logger.handlers)
            restore.callback(setattr, logger, "propagate", logger.propagate)
            logger.setLevel(logging.INFO)
            logger.handlers, logger.propagate = [handler], False
        yield

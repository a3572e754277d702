"""Runs a flow from the command line or from Python, with no server to start beforehand.

Prefect is imported inside the functions, so that a temporary server starts during the import.
"""

import gc
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import getproxies

from textmill.errors import InputError, UnavailableError
from textmill.monitoring.redaction import original_errors
from textmill.orchestration import prefect_internals
from textmill.orchestration.server import store_server, temporary_server
from textmill.system.environment import without_secrets
from textmill.system.ports import LOOPBACK
from textmill.training.budget import command_clock

_TIMEOUT_SECONDS = 10


def run_flow(name: str, *arguments: Any) -> Any:
    """Call the flow `name`, and return its result.

    It uses the server that `PREFECT_API_URL` names, else the store's if that is running, else a
    temporary one. Inside a caller's own flow, it is a subflow on that flow's server.
    """
    with command_clock(), _choose_server(name), original_errors():
        return load_flow(name)(*arguments)


@contextmanager
def _choose_server(flow_name: str) -> Iterator[None]:
    context = sys.modules.get("prefect.context")
    with ExitStack() as stack:
        if not (context and context.FlowRunContext.get()):
            url = configured_server()
            if not url and (server := store_server()).url:
                stack.enter_context(server.in_use())
                stack.callback(prefect_internals.flush, _TIMEOUT_SECONDS)  # before it may stop
                url = server.url
            if not url:
                temporary_server()
                load_flow(flow_name)
                url = temporary_server().wait_until_ready()
            stack.enter_context(connected(url))
        yield


def load_flow(name: str) -> Any:
    with importing_prefect():
        return getattr(importlib.import_module(f"textmill.flows.{name}"), name)


@contextmanager
def importing_prefect() -> Iterator[None]:
    """Import Prefect quickly, and skip its logging set-up, which closes the caller's handlers."""
    was_enabled = gc.isenabled()
    gc.disable()  # Prefect and Great Expectations make a million objects and free almost none
    try:
        from prefect.settings import PREFECT_LOGGING_SETTINGS_PATH, temporary_settings

        no_setup = Path(__file__).with_name("no_logging_setup.json")
        with temporary_settings({PREFECT_LOGGING_SETTINGS_PATH: no_setup}):
            prefect_internals.import_core()
            yield
    finally:
        if was_enabled:
            gc.enable()


def configured_server() -> str | None:
    """The URL in the environment variable `PREFECT_API_URL`, once that server has answered."""
    if not (url := os.environ.get("PREFECT_API_URL")):
        return None
    if not url.startswith(("http://", "https://")):
        raise InputError(f"PREFECT_API_URL must be an http(s) URL, not {without_secrets(url)!r}.")
    with importing_prefect():
        from prefect import get_client, settings
    limits: dict[Any, int] = {
        settings.PREFECT_API_REQUEST_TIMEOUT: _TIMEOUT_SECONDS,
        settings.PREFECT_CLIENT_MAX_RETRIES: 2,
    }
    with connected(url), settings.temporary_settings(limits):
        get_client(sync_client=True).hello()
    return url


@contextmanager
def connected(url: str) -> Iterator[None]:
    """Use the Prefect server at `url` in this block. If it fails, raise `UnavailableError`."""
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
    if url.startswith(f"http://{LOOPBACK}:"):
        _bypass_proxy(LOOPBACK)
    try:
        with settings.temporary_settings(connection), _logging_to_server():
            yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = f"cannot be reached ({type(error).__name__})"
        if isinstance(error, httpx.HTTPStatusError):
            problem = f"answered {error.response.status_code} {error.response.reason_phrase}"
        advice = " Check PREFECT_API_URL and PREFECT_API_KEY, or unset them." if given else ""
        raise UnavailableError(
            f"Prefect's server at {without_secrets(url)} {problem}.{advice}"
        ) from None


def _bypass_proxy(host: str) -> None:
    proxies = getproxies()
    if proxies.keys() & {"http", "all"} and host not in (direct := proxies.get("no", "")):
        os.environ["no_proxy"] = f"{direct},{host}".lstrip(",")


@contextmanager
def _logging_to_server() -> Iterator[None]:
    """Send Prefect's log to its server and nowhere else, and restore the loggers afterwards."""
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

"""Configures Prefect's server application, in the server's own process.

Prefect reads its settings when it is imported, so it is imported only once they are set.
"""

import asyncio
import gc
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from textmill.orchestration import prefect_internals
from textmill.system.environment import cache_folder

if TYPE_CHECKING:
    import uvicorn
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

_DATABASE = Path("prefect.db")
_BUSY_SECONDS = 20
_SETTINGS = {
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{_DATABASE}",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P30D",
    "PREFECT_SERVER_SERVICES_SCHEDULER_MIN_SCHEDULED_TIME": "PT2M",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def build_server(folder: Path, *, temporary: bool) -> "uvicorn.Server":
    """A server whose files are all in `folder`. A temporary one has no UI and no scheduler."""
    cache = cache_folder().resolve()
    os.chdir(folder)  # away from a project's own Prefect settings
    for variable in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[variable]  # they describe some other server
    os.environ.update(
        _SETTINGS,
        PREFECT_HOME=str(folder),
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED=str(not temporary),
        PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED=str(not temporary),
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(cache / "prefect-ui"),
    )
    gc.disable()  # starting builds thousands of schemas and frees nothing
    _prepare_database(cache / f"prefect-{version('prefect')}.db")
    import uvicorn
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    app = _retrying_when_busy(prefect_internals.create_app(ephemeral=temporary))
    # Checking the Host header stops a web page that points its own domain at loopback.
    app = TrustedHostMiddleware(app, allowed_hosts=["127.0.0.1", "localhost"])
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)
    gc.freeze()
    gc.enable()
    return uvicorn.Server(config)


def _prepare_database(cached: Path) -> None:
    """Create or upgrade the database. Creating one takes seconds, so an empty one is cached."""
    if _DATABASE.exists():
        prefect_internals.migrate_database()
    elif cached.is_file():
        Path(shutil.copyfile(cached, "prefect.part")).replace(_DATABASE)
    else:
        prefect_internals.migrate_database()
        with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(_DATABASE)) as database:
            cached.parent.mkdir(parents=True, exist_ok=True)
            part = cached.with_suffix(f".{os.getpid()}")
            database.execute("VACUUM INTO ?", [str(part)])
            part.replace(cached)


def _retrying_when_busy(app: "ASGIApp") -> "ASGIApp":
    """`app`, but a write that finds SQLite busy is tried again.

    Prefect answers it with 503. Its Python client then retries, but its UI drops the click.
    """
    from starlette.requests import Request
    from tenacity import retry, retry_if_result, stop_after_delay, wait_random

    @retry(
        retry=retry_if_result(lambda messages: messages[0]["status"] == 503),
        stop=stop_after_delay(_BUSY_SECONDS),
        wait=wait_random(0, 0.2),
        retry_error_callback=lambda attempts: attempts.outcome and attempts.outcome.result(),
    )
    async def respond(scope: "Scope", body: bytes) -> "list[Message]":
        request: asyncio.Queue[Message] = asyncio.Queue()
        response: asyncio.Queue[Message] = asyncio.Queue()
        request.put_nowait({"type": "http.request", "body": body})
        with suppress(Exception):  # Starlette sends an error response, and then raises
            await app(dict(scope), request.get, response.put)
        return [response.get_nowait() for _ in range(response.qsize())]

    async def serve(scope: "Scope", receive: "Receive", send: "Send") -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await app(scope, receive, send)
        for message in await respond(scope, await Request(scope, receive).body()):
            await send(message)

    return serve

"""Prefect's server application, set up in a process that does nothing else."""

import asyncio
import gc
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from textmill.system.environment import cache_folder

if TYPE_CHECKING:
    import uvicorn

_DATABASE = "prefect.db"


def build_server(folder: Path, *, lasting: bool, **settings: str) -> "uvicorn.Server":
    """A server whose files are all in `folder`. Only a lasting one has a UI and a scheduler."""
    cache = cache_folder().resolve()
    os.chdir(folder)  # away from a project's own Prefect settings
    for variable in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[variable]  # they describe some other server
    os.environ.update(
        PREFECT_HOME=str(folder),
        PREFECT_LOGGING_LEVEL="CRITICAL",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS="",
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{_DATABASE}",
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false",
        PREFECT_SERVER_LOGGING_LEVEL="CRITICAL",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(cache / "prefect-ui"),
        **settings,
    )
    gc.disable()  # starting builds thousands of schemas and frees nothing
    _prepare_database(cache)
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    app = create_app(ephemeral=not lasting, final=True)
    # A web page can point its own domain at loopback, but not without naming that domain.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)
    gc.freeze()
    gc.enable()
    return uvicorn.Server(config)


def _prepare_database(cache: Path) -> None:
    """Migrating takes seconds, so an empty database is kept and copied from then on."""
    prefect, made_by = version("prefect"), Path("database-version")
    empty = cache / f"prefect-{prefect}.db"
    if made_by.exists():
        if made_by.read_text("utf-8") == prefect:
            return
        _migrate()
    else:
        for unfinished in Path().glob(f"{_DATABASE}*"):
            unfinished.unlink()
        if empty.is_file():
            shutil.copyfile(empty, _DATABASE)
        else:
            _migrate()
            _keep_copy(empty)
    made_by.write_text(prefect, "utf-8")


def _migrate() -> None:
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())


def _keep_copy(target: Path) -> None:
    with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(_DATABASE)) as database:
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_suffix(f".{os.getpid()}")
        database.execute("VACUUM INTO ?", [str(unfinished)])
        unfinished.replace(target)

"""A Prefect server for one process's flows, when there is no other.

Prefect would start one by itself, but only once the first flow is called, and in our process
group, where the Ctrl-C that ends a search would end it too. This one starts while we import, on a
database of its own, and lives exactly as long as its parent.
"""

import asyncio
import gc
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from textmill.environment import cache_folder
from textmill.errors import TextmillError


class TemporaryServer:
    def __init__(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )

    @cached_property
    def url(self) -> str:
        """Waits until it is ready."""
        assert self._process.stdout
        if url := self._process.stdout.readline().decode().strip():
            return url
        self._errors.seek(0)
        cause = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise TextmillError(f"Prefect's server did not start: {cause}")


def _serve() -> None:
    folder = tempfile.mkdtemp(prefix="textmill-prefect-")

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # the pipe closes however the parent ends
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    for variable in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[variable]  # they describe some other server
    os.environ.update(
        PREFECT_HOME=folder,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{folder}/prefect.db",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS="",
        PREFECT_SERVER_DATABASE_MIGRATE_ON_START="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_SERVER_UI_ENABLED="false",
    )
    gc.disable()  # starting builds thousands of schemas and frees nothing
    _create_database(Path(folder, "prefect.db"))
    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="critical")
    gc.freeze()
    gc.enable()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/api", flush=True)
    uvicorn.Server(config).run([listener])


def _create_database(path: Path) -> None:
    """Migrating takes seconds, so the empty result is kept and copied from then on."""
    empty = cache_folder() / f"prefect-{version('prefect')}.db"
    if empty.is_file():
        shutil.copyfile(empty, path)
        return
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())
    with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(path)) as database:
        empty.parent.mkdir(parents=True, exist_ok=True)
        unfinished = empty.with_suffix(f".{os.getpid()}")
        database.execute("VACUUM INTO ?", [str(unfinished)])
        unfinished.replace(empty)


if __name__ == "__main__":
    _serve()

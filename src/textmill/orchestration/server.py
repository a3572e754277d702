"""Starts and finds the local Prefect server: a store's own, or a temporary one for one command.

Prefect's own temporary server would start only after the imports, and in our process group, where
the Ctrl-C that ends a search would kill it too (tests/flows/test_launch.py).

A server's state is two file locks, which the system frees however a process ends. Each user holds a
shared lock on `users`, and the server stops when it can lock that file alone. The server holds a
lock on `address`, so an address that is not locked is stale or was copied from another store.
"""

import fcntl
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import psutil

from textmill.errors import InputError, TextmillError
from textmill.orchestration.server_app import build_server
from textmill.system.environment import home
from textmill.system.ports import LOOPBACK, listen

DEFAULT_PORT = 4200
_STOP_SECONDS = 5
_MEMORY_LIMIT_BYTES = 1024**3


class Server:
    """The server whose files are in `folder`. A temporary one deletes them when it stops."""

    def __init__(self, folder: Path, *, temporary: bool = False) -> None:
        self._folder, self._temporary = folder, temporary
        self._address, self._users = folder / "address", folder / "users"
        self._log = folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._users_lock: IO[str] | None = None

    @property
    def url(self) -> str | None:
        """The URL of its API, if it is running or starting."""
        with suppress(OSError, ValueError):
            if _is_locked(self._address, fcntl.LOCK_SH):
                folder, port = json.loads(self._address.read_text("utf-8"))
                if folder == str(self._folder):  # a copy made of hard links shares the lock
                    return f"http://{LOOPBACK}:{port}/api"
        return None

    def keep_alive(self) -> IO[str]:
        """Keep the server from stopping until the returned file is closed."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._users_lock = _lock(self._users, fcntl.LOCK_SH)
        return self._users_lock

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the server from stopping. The last user to leave waits until the port is free."""
        try:
            with self.keep_alive():
                yield
        finally:
            deadline = time.monotonic() + _STOP_SECONDS + 1
            while self.url and not self._has_users() and time.monotonic() < deadline:
                time.sleep(0.05)

    def start(self, port: int | None) -> None:
        """Start it in the background, unless it is running."""
        if self._process:
            self._process.poll()  # or a dead one would linger as a zombie
        with _lock(self._folder / "starting", fcntl.LOCK_EX):
            if self.url:
                return
            self._address.unlink(missing_ok=True)
            with (
                _listen(port) as listener,
                _lock(self._address, fcntl.LOCK_EX) as address,  # the server inherits the lock
                self._log.open("wb") as log,
            ):
                print(json.dumps([str(self._folder), listener.getsockname()[1]]), file=address)
                arguments = json.dumps([str(self._folder), self._temporary, listener.fileno()])
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=(listener.fileno(), address.fileno()),
                    start_new_session=True,
                )

    def wait_until_ready(self) -> str:
        """The URL of its API, once it answers."""
        if url := self.url:
            with (
                suppress(OSError, HTTPException),
                closing(HTTPConnection(urlsplit(url).netloc)) as api,
            ):
                api.request("GET", "/api/health")
                api.getresponse()
                return url
        last_line = self._log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        raise TextmillError(f"Prefect's server did not start: {last_line}")

    def _has_users(self) -> bool:
        is_stopping = _is_locked(self._users, fcntl.LOCK_SH)
        return not is_stopping and _is_locked(self._users, fcntl.LOCK_EX)

    def _serve(self, listener: socket.socket) -> None:
        server = None

        def stop_when_unused() -> None:
            with _lock(self._users, fcntl.LOCK_EX):
                if self._temporary:
                    shutil.rmtree(self._folder, ignore_errors=True)
                elif server:
                    server.should_exit = True
                    time.sleep(_STOP_SECONDS)
                os._exit(0)

        def stop_when_too_large() -> None:
            while self._temporary or psutil.Process().memory_info().rss < _MEMORY_LIMIT_BYTES:
                time.sleep(600)
            os._exit(1)  # `schedule` starts a new one

        threading.Thread(target=stop_when_unused, daemon=True).start()
        threading.Thread(target=stop_when_too_large, daemon=True).start()
        server = build_server(self._folder, temporary=self._temporary)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the log is only for a start that fails
        server.run([listener])
        os._exit(0)


def store_server() -> Server:
    """The server that the store's `schedule` commands share. It has the UI and the history."""
    return Server(home() / "prefect")


@cache
def temporary_server() -> Server:
    """A server that starts now and stops with this process."""
    server = Server(Path(tempfile.mkdtemp(prefix="textmill-prefect-")), temporary=True)
    server.keep_alive()
    server.start(port=0)
    return server


def _lock(path: Path, kind: int) -> IO[str]:
    file = path.open("a")
    fcntl.flock(file, kind)
    return file


def _is_locked(path: Path, against: int) -> bool:
    with path.open() as file:
        try:
            fcntl.flock(file, against | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(InputError):  # another store's server may have it
            return listen(DEFAULT_PORT)
    return listen(port or 0)


if __name__ == "__main__":
    folder, temporary, descriptor = json.loads(sys.argv[1])
    Server(Path(folder), temporary=temporary)._serve(socket.socket(fileno=descriptor))

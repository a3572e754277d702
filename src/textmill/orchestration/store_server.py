"""The Prefect server of one store, with its UI, shared by whichever commands need it.

Two file locks say all there is to know, and the system frees them however a process ends. Each user
holds `users` shared, and the server stops once it can have that alone. The server holds `address`,
so an address that nobody holds is stale, or was copied from another store, and is ignored.
"""

import fcntl
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from textmill.errors import InputError, TextmillError
from textmill.orchestration.server_app import build_server
from textmill.store.locks import file_lock
from textmill.system.environment import home
from textmill.system.ports import LOOPBACK, listen

DEFAULT_PORT = 4200
_STOP_SECONDS = 5
_MOST_BYTES = 1024**3  # past this it stops, and `schedule` starts a fresh one
_SETTINGS = {
    "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": (
        "prefect.server.concurrency.lease_storage.filesystem"
    ),
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P30D",
    "PREFECT_SERVER_SERVICES_SCHEDULER_MIN_SCHEDULED_TIME": "PT2M",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


class StoreServer:
    def __init__(self) -> None:
        self._folder = home() / "prefect"
        self._address, self._users = self._folder / "address", self._folder / "users"
        self._log = self._folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str | None:
        """Its API, if it is running or starting."""
        with suppress(OSError, ValueError):
            if _is_locked(self._address, fcntl.LOCK_SH):
                folder, port = json.loads(self._address.read_text("utf-8"))
                if folder == str(self._folder):  # a copy made of hard links shares the lock
                    return f"http://{LOOPBACK}:{port}/api"
        return None

    @property
    def last_words(self) -> str:
        return self._log.read_text("utf-8", "replace").strip().rpartition("\n")[2]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps it from stopping. The last user to leave waits until the port is free."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            with self._users.open("a") as users:
                fcntl.flock(users, fcntl.LOCK_SH)
                yield
        finally:
            deadline = time.monotonic() + _STOP_SECONDS + 1
            while self.url and not self._has_users() and time.monotonic() < deadline:
                time.sleep(0.05)

    def start(self, port: int | None) -> str:
        """Start it unless it is running, and give its API. Requests wait until it is ready."""
        if self._process:
            self._process.poll()  # or a dead one would linger as a zombie
        with file_lock(home(), "prefect", "start"):
            if url := self.url:
                return url
            self._address.unlink(missing_ok=True)
            with _listen(port) as listener, self._address.open("w") as address:
                json.dump([str(self._folder), listener.getsockname()[1]], address)
                address.flush()
                fcntl.flock(address, fcntl.LOCK_EX)  # the server inherits it
                with self._log.open("wb") as log:
                    self._process = subprocess.Popen(
                        [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        pass_fds=(listener.fileno(), address.fileno()),
                        start_new_session=True,
                    )
            if url := self.url:
                return url
        raise TextmillError(f"Prefect's server did not start: {self.last_words}")

    def _has_users(self) -> bool:
        is_stopping = _is_locked(self._users, fcntl.LOCK_SH)
        return not is_stopping and _is_locked(self._users, fcntl.LOCK_EX)

    def _serve(self, listener: socket.socket) -> None:
        server = None

        def stop_when_unused() -> None:
            with self._users.open("a") as users:
                fcntl.flock(users, fcntl.LOCK_EX)
                if server:
                    server.should_exit = True
                    time.sleep(_STOP_SECONDS)
                os._exit(0)

        threading.Thread(target=stop_when_unused, daemon=True).start()
        threading.Thread(target=_stop_when_bloated, daemon=True).start()
        server = build_server(self._folder, lasting=True, **_SETTINGS)
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), sys.stderr.fileno())  # the log is for a start that fails
        server.run([listener])
        os._exit(0)


def _stop_when_bloated() -> None:
    import psutil

    while psutil.Process().memory_info().rss < _MOST_BYTES:
        time.sleep(600)
    os._exit(1)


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
    StoreServer()._serve(socket.socket(fileno=int(sys.argv[1])))

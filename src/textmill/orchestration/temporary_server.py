"""A Prefect server for one process's flows, when there is no other.

Prefect would start one by itself, but only once the first flow is called, and in our process
group, where the Ctrl-C that ends a search would end it too. This one starts while we import, on a
database of its own, and lives exactly as long as its parent.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cached_property
from pathlib import Path

from textmill.errors import TextmillError
from textmill.orchestration.server_app import build_server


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
    server = build_server(
        Path(folder),
        lasting=False,
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED="false",  # nobody could read them
        PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED="false",
    )
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/api", flush=True)
    server.run([listener])


if __name__ == "__main__":
    _serve()

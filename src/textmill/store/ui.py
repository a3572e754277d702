"""The MLflow UI on this store."""

import hashlib
import json
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from textmill.errors import InputError
from textmill.store import liveness
from textmill.store.connection import Store
from textmill.store.internals import ui_app
from textmill.system.ports import LOOPBACK, listen

DEFAULT_PORT = 5000


def ui_address(store: Store) -> str:
    """Where the store's UI is: on its tracking server, or where `textmill ui` runs or last ran."""
    if store.is_http:
        server = urlsplit(store.uri)  # shown without its user name and password
        return f"{server.scheme}://{server.netloc.rpartition('@')[2]}{server.path.rstrip('/')}"
    used = []
    for file in _port_files(store).glob("[0-9]*"):
        with suppress(OSError, ValueError):
            running = not liveness.is_gone(json.loads(file.read_bytes()))
            used.append((running, file.stat().st_mtime_ns, int(file.name)))
    return f"http://{LOOPBACK}:{max(used)[-1] if used else DEFAULT_PORT}"


def _port_files(store: Store) -> Path:
    """A folder with a file for each port that the store's UI has used, naming its process."""
    folder = store.database.folder if store.database else store.home
    return folder / "locks" / f"ui-{hashlib.sha256(str(store).encode()).hexdigest()[:16]}"


def run_ui(store: Store, port: int = DEFAULT_PORT, announce: Callable[[str], None] = print) -> None:
    """Serve the UI on loopback until Ctrl-C or SIGTERM. `announce` is called with its address."""
    import uvicorn

    if store.is_http:  # a tracking server has its own
        announce(ui_address(store))
        return
    if not store.exists():
        raise InputError(
            f"There is no store at {store} yet. Run `textmill train` first, "
            "or set TEXTMILL_HOME to another store."
        )
    with listen(port) as listener, suppress(KeyboardInterrupt):
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
        warnings.simplefilter("ignore")  # MLflow's own use of deprecated libraries
        # Uvicorn shuts down on either signal, and then raises it again.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with store.client():  # fails in seconds if the database is down or out of date
            pass
        app = ui_app(store.uri, str(store.artifact_root))
        config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=3)
        port = listener.getsockname()[1]
        with suppress(OSError):  # a read-only store can still be browsed
            _port_files(store).mkdir(parents=True, exist_ok=True)
            (_port_files(store) / str(port)).write_text(json.dumps(liveness.owner_tags()))
        announce(f"http://{LOOPBACK}:{port}")
        uvicorn.Server(config).run([listener])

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
from textmill.store.connection import Store, every_page
from textmill.store.internals import MODEL_TRAINING_VIEW, ui_app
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


def ui_link(store: Store, page: str) -> str:
    """The address of one of the UI's pages, such as `models`."""
    return f"{ui_address(store)}/#/{page}?{MODEL_TRAINING_VIEW}"


def _first_page(store: Store) -> str:
    """The runs of the model that was trained last. It fails in seconds if the store is down."""
    with store.client() as client:
        experiments = [each.experiment_id for each in every_page(client.search_experiments)]
        latest = client.search_runs(experiments, max_results=1)
    return f"experiments/{latest[0].info.experiment_id}/runs" if latest else "models"


def _port_files(store: Store) -> Path:
    """A folder with a file for each port that the store's UI has used, naming its process."""
    folder = store.database.folder if store.database else store.home
    return folder / "locks" / f"ui-{hashlib.sha256(str(store).encode()).hexdigest()[:16]}"


def run_ui(store: Store, port: int = DEFAULT_PORT, announce: Callable[[str], None] = print) -> None:
    """Serve the UI on loopback until Ctrl-C or SIGTERM. `announce` is called with its address."""
    import uvicorn

    if store.is_http:  # a tracking server has its own
        announce(ui_link(store, "models"))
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
        app = ui_app(store.uri, str(store.artifact_root), _first_page(store))
        config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=3)
        port = listener.getsockname()[1]
        with suppress(OSError):  # a read-only store can still be browsed
            _port_files(store).mkdir(parents=True, exist_ok=True)
            (_port_files(store) / str(port)).write_text(json.dumps(liveness.owner_tags()))
        announce(f"http://{LOOPBACK}:{port}")
        uvicorn.Server(config).run([listener])

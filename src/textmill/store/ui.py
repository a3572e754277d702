"""The MLflow UI on this store."""

import os
import signal
import socket
import sys
import warnings
from collections.abc import Callable

from textmill.errors import InputError
from textmill.store.connection import Store
from textmill.system.ports import listen

DEFAULT_PORT = 5000


def run_ui(store: Store, port: int = DEFAULT_PORT, announce: Callable[[str], None] = print) -> None:
    """Serve the UI on loopback until Ctrl-C or SIGTERM; `announce` is given its address.

    It runs in this process. `mlflow ui` would import MLflow twice, and add workers and job runners
    that a browser on one machine has no use for.
    """
    if store.is_http:  # a tracking server has its own
        announce(store.ui_address(port))
        return
    if not store.exists():
        raise InputError(
            f"There is no store at {store} yet. Run `textmill train` first, "
            "or set TEXTMILL_HOME to another store."
        )
    with listen(port) as listener:
        # MLflow's server takes its settings from the environment, as it is imported.
        os.environ.update(
            _MLFLOW_SERVER_FILE_STORE=store.uri,
            _MLFLOW_SERVER_REGISTRY_STORE=store.uri,
            _MLFLOW_SERVER_ARTIFACT_ROOT=str(store.artifact_root),
            _MLFLOW_SGI_NAME="uvicorn",
            MLFLOW_ENABLE_AI_GATEWAY="false",
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
            MLFLOW_TRACKING_URI=store.uri,
        )
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
        warnings.simplefilter("ignore")  # MLflow's own use of deprecated libraries
        # Uvicorn shuts down on either signal, and then raises it again.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        try:
            _serve(store, listener, announce)
        except KeyboardInterrupt:
            return


def _serve(store: Store, listener: socket.socket, announce: Callable[[str], None]) -> None:
    import uvicorn

    if store.database is None:
        with store.client():  # fails in seconds if the database is down
            pass
    from mlflow.server.fastapi_app import app

    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=3))
    announce(store.ui_address(listener.getsockname()[1]))
    server.run([listener])

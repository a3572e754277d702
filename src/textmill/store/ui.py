"""The MLflow UI on this store."""

import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress

from textmill.errors import InputError
from textmill.store.connection import Store
from textmill.store.internals import ui_app
from textmill.system.ports import listen

DEFAULT_PORT = 5000


def run_ui(store: Store, port: int = DEFAULT_PORT, announce: Callable[[str], None] = print) -> None:
    """Serve the UI on loopback until Ctrl-C or SIGTERM. `announce` is called with its address."""
    import uvicorn

    if store.is_http:  # a tracking server has its own
        announce(store.ui_address(port))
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
        announce(store.ui_address(listener.getsockname()[1]))
        uvicorn.Server(config).run([listener])

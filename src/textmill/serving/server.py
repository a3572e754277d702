"""`serve`: checks the settings, opens the port, and runs uvicorn on it."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn

from textmill.config.limits import LOG_DAYS, LOG_MEBIBYTES
from textmill.errors import InputError
from textmill.feedback.location import database_file
from textmill.serving.access import access_for
from textmill.serving.connections import IDLE_SECONDS, Connection
from textmill.serving.prediction_log import LogSettings, log_paths
from textmill.serving.shadow import shadowed_reference
from textmill.serving.supervisor import Supervisor
from textmill.serving.watcher import served_name
from textmill.serving.worker import load_app, load_app_in_child
from textmill.store.registry import Registry
from textmill.system.ports import LOOPBACK, listen

uvicorn_config = partial(
    uvicorn.Config,
    http=Connection,
    ws="none",
    log_config=None,
    log_level="error",
    access_log=False,
    proxy_headers=False,
    server_header=False,
    timeout_keep_alive=IDLE_SECONDS,
    timeout_lame_duck=1,  # tells busy clients to reconnect, rather than cutting them off
    timeout_graceful_shutdown=25,  # within the 30 s that Kubernetes allows by default
    timeout_worker_healthcheck=60,  # a busy machine can take long to start a worker
)


def serve(
    registry: Registry,
    references: list[str],
    *,
    host: str = LOOPBACK,
    port: int = 8000,
    workers: int = 1,
    allow_no_key: bool = False,
    prediction_log: Path | None = None,
    log_days: float = LOG_DAYS,
    log_size: int = LOG_MEBIBYTES,
    check_share: float = 0.0,
    shadow: str | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve until Ctrl-C or SIGTERM. `on_ready` is given the URL once every worker answers."""
    references = list(dict.fromkeys(references))
    if not references:
        raise InputError("Name a model to serve. `textmill models` lists them.")
    if workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    if not 0 <= check_share <= 1:
        raise InputError(f"--check-share must be from 0 to 1, such as 0.05, not {check_share:g}.")
    if check_share and not prediction_log:
        raise InputError(
            "--check-share needs --prediction-log FILE, where a label finds its text later."
        )
    if prediction_log and prediction_log.resolve() == database_file(registry.store):
        raise InputError("--prediction-log names the database of labels. Choose another file.")
    family, address = resolve_host(host)
    access = access_for(host, address, allow_no_key=allow_no_key)
    names = [served_name(registry, reference) for reference in references]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two of these models are named {repeated[0]}. Serve each on its own port."
        )
    shadows = {} if shadow is None else {shadowed_reference(registry, references, shadow): shadow}
    with listen(port, address, family) as listener, suppress(KeyboardInterrupt):
        paths = log_paths(prediction_log, names) if prediction_log else {}
        logs = {
            name: LogSettings(path, log_days, log_size * 1024**2, check_share)
            for name, path in paths.items()
        }
        shown = f"[{host}]" if ":" in host else host
        announce = partial(on_ready, f"http://{shown}:{listener.getsockname()[1]}")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if workers == 1:
            app = load_app(registry, references, access, logs, shadows)
            announce()
            uvicorn.Server(uvicorn_config(app)).run([listener])
        else:
            load = partial(load_app_in_child, references, access, logs, shadows)
            config = uvicorn_config(load, factory=True, workers=workers)
            Supervisor(config, listener, announce).run()


def resolve_host(host: str) -> tuple[socket.AddressFamily, str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"--host must be an address of this machine, not {host!r}.") from None
    family, *_, address = min(found, key=lambda each: each[0])  # IPv4, if the name has both
    return family, str(address[0])

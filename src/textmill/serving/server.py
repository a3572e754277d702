"""The way in: checks what it was asked for, takes the port, and runs the workers."""

import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from textmill.errors import InputError
from textmill.serving.access import access_for
from textmill.serving.prediction_log import log_paths
from textmill.serving.supervisor import supervise
from textmill.serving.worker import Plan, work
from textmill.store.registry import Registry
from textmill.system.ports import listen

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def serve(
    registry: Registry,
    references: list[str],
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    workers: int = 1,
    allow_no_key: bool = False,
    prediction_log: Path | None = None,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve until Ctrl-C or SIGTERM. `on_ready` is given the URL once every worker answers."""
    references = list(dict.fromkeys(references))
    if not references:
        raise InputError("Name a model to serve. `textmill models` lists them.")
    if workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}.")
    family, address = _resolve(host)
    access = access_for(host, address, allow_no_key=allow_no_key)
    for reference in references:
        registry.resolve(reference)
    with listen(port, address, family) as listener, suppress(KeyboardInterrupt):
        logs = log_paths(prediction_log, references) if prediction_log else {}
        plan = Plan(references, access, logs)
        shown = f"[{host}]" if ":" in host else host
        announce = partial(on_ready, f"http://{shown}:{listener.getsockname()[1]}")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if workers == 1:
            work(plan, listener, announce)
        else:
            supervise(plan, listener, workers, announce)


def _resolve(host: str) -> tuple[socket.AddressFamily, str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"--host must be an address of this machine, not {host!r}.") from None
    family, *_, address = min(found, key=lambda each: each[0])  # IPv4, if the name has both
    return family, str(address[0])

"""Opens a listening socket, so that a busy port is reported before a slow server starts."""

import os
import socket

from textmill.errors import InputError

LOOPBACK = "127.0.0.1"


def listen(
    port: int, address: str = LOOPBACK, family: socket.AddressFamily = socket.AF_INET
) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    try:
        return socket.create_server((address, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(
            f"Cannot use port {port} of {address} ({reason}). Pick another with --port."
        ) from None

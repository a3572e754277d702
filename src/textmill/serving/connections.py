"""Limits on HTTP connections, so that slow or silent clients cannot use up the server's sockets.

Uvicorn times out only a connection that is idle after a response, and puts no limit on headers.
"""

import asyncio
import resource
from collections import defaultdict
from enum import Enum
from functools import cache
from http import HTTPStatus
from time import monotonic
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from textmill.serving.errors import RequestError

MAX_HEADER_BYTES = 512 * 1024
HEADER_SECONDS = 20
BODY_SECONDS = 60  # to send a request's body, or to read a response's
IDLE_SECONDS = 75  # longer than proxies keep an idle connection, so that they close first
_WANTED_FILES = 10_240  # the most that macOS allows
_SPARE_FILES = 128  # kept for loading models, the registry and the prediction log


class _WaitingFor(Enum):
    """What the client has to do next."""

    HEADERS = "send a request's headers"
    BODY = "send the request's body"
    READING = "read the response"
    NEXT_REQUEST = "start another request"


@cache
def max_connections() -> int:
    """Return how many connections this process may hold, after raising its open-file limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(_WANTED_FILES, hard)
    if files > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(files - _SPARE_FILES, files // 2)


class Connection(HttpToolsProtocol):
    """Uvicorn's HTTP protocol, with a deadline whenever the server is waiting for the client."""

    connections: set[Any]  # all that are open in this process
    _header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state["uvicorn"] = self.server_state  # tells /ready when the server is stopping
        self._waiting_since = self._last_active = monotonic()
        self._timer = self.loop.call_later(HEADER_SECONDS, self._check_deadline)
        if len(self.connections) > max_connections():
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._last_active = monotonic()
        super().data_received(data)
        self._header_bytes = 0 if self._has_headers() else self._header_bytes + len(data)
        if self._header_bytes > MAX_HEADER_BYTES:
            self._close(400, f"The URL and headers may take {MAX_HEADER_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        self._waiting_since = self._last_active
        super().on_message_begin()

    def on_response_complete(self) -> None:
        self._waiting_since = self._last_active = monotonic()
        super().on_response_complete()

    def _has_headers(self) -> bool:
        """Whether the headers of the latest request have all arrived."""
        return self.cycle is not None and self.cycle.scope is self.scope

    def _waiting_for(self) -> _WaitingFor | None:
        """Return what the client has to do next, or None if it is waiting for the server."""
        if self.transport.get_write_buffer_size():
            return _WaitingFor.READING
        if self.cycle is None or self.cycle.response_complete:
            return _WaitingFor.NEXT_REQUEST if self._has_headers() else _WaitingFor.HEADERS
        return _WaitingFor.BODY if self.cycle.more_body and not self.pipeline else None

    def _check_deadline(self) -> None:
        # One timer for the connection's whole life is cheaper than one for each request.
        delay: float = HEADER_SECONDS  # the shortest limit, so no deadline is missed
        if step := self._waiting_for():
            limits = {_WaitingFor.HEADERS: HEADER_SECONDS, _WaitingFor.NEXT_REQUEST: IDLE_SECONDS}
            limit = limits.get(step, BODY_SECONDS)
            left = self._waiting_since + limit - monotonic()
            if left > 0:
                delay = min(delay, left)
            else:
                self._close(408, f"A client has {limit} s to {step.value}.")
        self._timer = self.loop.call_later(delay, self._check_deadline)

    def _make_room(self) -> None:
        """Close the connections that have been quiet longest, but none that awaits a response."""
        waiting: defaultdict[_WaitingFor, list[Connection]] = defaultdict(list)
        for connection in self.connections:
            if step := connection._waiting_for():
                waiting[step].append(connection)
        # Taking from the largest group means that a flood of one kind spares the other clients.
        largest = max(waiting.values(), key=len)
        largest.sort(key=lambda each: each._last_active)
        for connection in largest[: len(largest) // 16 + 1]:  # several, so that this is seldom run
            connection._close(503, "The server has too many connections. Try again shortly.")

    def _close(self, status: int, message: str) -> None:
        """Close the connection, with an error response if the client is in mid-request."""
        if self.transport.is_closing() or self.transport.get_write_buffer_size():
            self.transport.abort()  # close() would wait for the client to read
            return
        if self.scope and self._waiting_for() in (_WaitingFor.HEADERS, _WaitingFor.BODY):
            error = RequestError(status, message)
            headers = error.headers | {"content-type": "application/json", "connection": "close"}
            lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"]
            lines += [f"{name}: {value}" for name, value in headers.items()]
            self.transport.write("\r\n".join([*lines, "", ""]).encode() + error.body)
        if self.cycle is not None:
            self.cycle.disconnected = True  # the application must write nothing more
        self.transport.close()

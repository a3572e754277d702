"""The ASGI application. It takes predictions and feedback, and passes other paths to `Pages`.

Predictions bypass Starlette, whose routing would take longer than a small model does.
"""

import logging
import traceback
from collections.abc import Callable, Collection, Mapping
from time import perf_counter
from typing import NamedTuple

from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from textmill.config.limits import MAX_REQUEST_BYTES
from textmill.serving import invocations
from textmill.serving.access import Access
from textmill.serving.batching import BATCH_BYTES
from textmill.serving.errors import Capacity, RequestError
from textmill.serving.metrics import Metrics
from textmill.serving.pages import Pages, error_response
from textmill.serving.requests import PredictRequest, parse_predict
from textmill.serving.service import Service

logger = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 4 * MAX_REQUEST_BYTES  # in memory at once
_JSON = b"application/json"


class _Format(NamedTuple):
    """What an endpoint accepts and returns."""

    # By content type. Never add one that a web page can post to another site, such as text/plain.
    parsers: Mapping[bytes, Callable[[bytes], PredictRequest]]
    version_in_body: bool


_FORMATS = {
    "predict": _Format({_JSON: parse_predict}, version_in_body=True),
    "invocations": _Format(
        {_JSON: invocations.parse_json, b"text/csv": invocations.parse_csv}, version_in_body=False
    ),
}


class App:
    """Routes each request to the service of the model that it names."""

    def __init__(self, services: list[Service], access: Access, metrics: Metrics) -> None:
        self._pages = Pages([service.watcher for service in services], access, metrics)
        self._logs = [service.log for service in services if service.log]
        self._access = access
        self._metrics = metrics
        self._uploads = Capacity(MAX_UPLOAD_BYTES, "bytes of large requests")
        prefixes = {"": services[0]}
        for service in services:  # `spam/3` also answers as `spam`, unless another model does
            prefixes.setdefault(f"/models/{service.watcher.loaded.version.name}", service)
        prefixes |= {f"/models/{service.reference}": service for service in services}
        self._endpoints = {
            f"{prefix}/{suffix}": (service, body_format)
            for prefix, service in prefixes.items()
            for suffix, body_format in _FORMATS.items()
        }
        self._feedback = {f"{prefix}/feedback": service for prefix, service in prefixes.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        endpoint = self._endpoints.get(scope["path"])
        if endpoint is None:
            if service := self._feedback.get(scope["path"]):
                return await self._take_feedback(service, scope, receive, send)
            return await self._pages(scope, receive, send)
        service, body_format = endpoint
        start, status = perf_counter(), 200
        try:
            await self._predict(service, body_format, scope, receive, send)
        except Exception as error:
            failure = error if isinstance(error, RequestError) else _internal_error(error, service)
            status = failure.status
            await error_response(failure)(scope, receive, send)
        self._metrics.requests(service.reference, status).inc()
        service.latency.observe(perf_counter() - start)

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        """Wait until the server stops, and then write out the prediction logs."""
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        for log in self._logs:
            log.flush()
        await send({"type": "lifespan.shutdown.complete"})

    async def _predict(
        self, service: Service, body_format: _Format, scope: Scope, receive: Receive, send: Send
    ) -> None:
        parse = body_format.parsers[self._admit(scope, body_format.parsers)]
        upload = _Upload(self._uploads)
        try:
            version, predictions = await service.answer(parse, await upload.read(receive))
        finally:
            self._uploads.release(upload.reserved)
        if body_format.version_in_body:
            body = b'{"version":%d,"predictions":%b}' % (version, predictions)
        else:
            body = b'{"predictions":%b}' % predictions
        sent = [
            (b"content-type", _JSON),
            (b"content-length", b"%d" % len(body)),
            (b"x-model-version", b"%d" % version),
        ]
        await send({"type": "http.response.start", "status": 200, "headers": sent})
        await send({"type": "http.response.body", "body": body})

    async def _take_feedback(
        self, service: Service, scope: Scope, receive: Receive, send: Send
    ) -> None:
        upload = _Upload(self._uploads)
        try:
            self._admit(scope, [_JSON])
            if service.feedback is None:
                raise RequestError(
                    400,
                    "Labels are kept in the store, and this server has only an exported folder.",
                )
            counts = await service.feedback.answer(await upload.read(receive))
            response: Response = JSONResponse(counts)
        except Exception as error:
            failure = error if isinstance(error, RequestError) else _internal_error(error, service)
            response = error_response(failure)
        finally:
            self._uploads.release(upload.reserved)
        await response(scope, receive, send)

    def _admit(self, scope: Scope, content_types: Collection[bytes]) -> bytes:
        """Check a request before its body is read, and return which of the types it has."""
        headers = dict(scope["headers"])
        self._access.check_host(headers)
        self._access.check_key(headers)
        if scope["method"] != "POST":
            raise RequestError(405, f"Use POST here, not {scope['method']}.")
        content_type = _match_type(headers.get(b"content-type", b""), content_types)
        if int(headers.get(b"content-length", 0)) > MAX_REQUEST_BYTES:
            raise _too_large()
        return content_type


class _Upload:
    """Reads a body, and counts a large one against the server's capacity as it arrives."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self.reserved = 0

    async def read(self, receive: Receive) -> bytes:
        message = await receive()
        first: bytes = message.get("body", b"")
        if not message.get("more_body", True) and len(first) <= BATCH_BYTES:
            return first
        body = bytearray()
        while message["type"] == "http.request":
            body += message["body"]
            self._reserve(len(body))
            if not message["more_body"]:
                return bytes(body)
            message = await receive()
        raise RequestError(408, "The connection closed before the end of the body.")

    def _reserve(self, size: int) -> None:
        if size > MAX_REQUEST_BYTES:
            raise _too_large()
        if size > BATCH_BYTES:
            self._capacity.reserve(size - self.reserved)
            self.reserved = size


def _match_type(content_type: bytes, accepted: Collection[bytes]) -> bytes:
    """Return the accepted type that a Content-Type header names."""
    if content_type in accepted:
        return content_type
    kind, _, parameters = content_type.lower().translate(None, b' "').partition(b";")
    if kind in accepted and parameters in (b"", b"charset=utf-8"):
        return kind
    wanted = b" or ".join(accepted).decode()
    given = content_type.decode("latin-1")
    raise RequestError(415, f"Send Content-Type: {wanted}, in UTF-8, not {given!r:.100}.")


def _too_large() -> RequestError:
    return RequestError(
        413, f"A body may be {MAX_REQUEST_BYTES // 1024**2} MiB. Send the rows in several requests."
    )


def _internal_error(error: Exception, service: Service) -> RequestError:
    """Log an unexpected exception, and return the error that the client gets."""
    # The error's own message may quote a user's text, so only its type and place are logged.
    place = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s failed with %s at:\n%s", service.reference, type(error).__name__, place)
    return RequestError(500, f"The model failed on this request ({type(error).__name__}).")

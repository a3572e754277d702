"""Errors that a client gets, as JSON in the shape that MLflow's scoring server uses."""

import orjson

_ERROR_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "ENDPOINT_NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    413: "RESOURCE_EXHAUSTED",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 405: {"allow": "POST"}, 503: {"retry-after": "1"}}
_MAX_MESSAGE = 2_000  # characters; a message may quote what the client sent


class RequestError(Exception):
    """An error response: its HTTP status, headers and body, which also holds `details`."""

    def __init__(self, status: int, message: str, **details: str) -> None:
        super().__init__(message)
        self.status = status
        self.headers = _HEADERS.get(status, {})
        code = _ERROR_CODES.get(status, "BAD_REQUEST")
        self.body = orjson.dumps({"error_code": code, "message": message[:_MAX_MESSAGE], **details})


class Capacity:
    """A limit, such as on waiting requests, past which clients get a 503. Not thread-safe."""

    def __init__(self, limit: int, unit: str) -> None:
        self._free = limit
        self._message = f"The server is at its limit of {limit:,} {unit}. Try again shortly."

    def reserve(self, amount: int = 1) -> None:
        if amount > self._free:
            raise RequestError(503, self._message)
        self._free -= amount

    def release(self, amount: int = 1) -> None:
        self._free += amount

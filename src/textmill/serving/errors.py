"""A request that is answered with an error, in the shape that MLflow's scoring server uses."""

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
_LONGEST_MESSAGE = 2_000  # messages quote what was sent


class RequestError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.headers = _HEADERS.get(status, {})
        code = _ERROR_CODES.get(status, "BAD_REQUEST")
        self.body = orjson.dumps({"error_code": code, "message": message[:_LONGEST_MESSAGE]})


class Capacity:
    """A bound on something that waiting requests hold. For the event loop's thread only."""

    def __init__(self, limit: int, unit: str) -> None:
        self._free = limit
        self._message = f"The server is at its limit of {limit:,} {unit}. Try again shortly."

    def take(self, amount: int = 1) -> None:
        if amount > self._free:
            raise RequestError(503, self._message)
        self._free -= amount

    def give_back(self, amount: int = 1) -> None:
        self._free += amount

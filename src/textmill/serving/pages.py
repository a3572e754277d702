"""The paths other than predictions: health, metrics, the API description and the web pages."""

from functools import partial
from importlib.resources import files
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from textmill.serving.access import Access
from textmill.serving.errors import RequestError
from textmill.serving.metrics import Metrics
from textmill.serving.openapi import describe_api
from textmill.serving.watcher import AliasWatcher

_SCRIPTS = ("answer.js", "client.js", "direction.js", "docs.js", "element.js", "try.js")
_FILES = {
    "/": ("try.html", "text/html"),
    "/docs": ("docs.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    **{f"/{name}": (name, "text/javascript") for name in _SCRIPTS},
}
FILE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def error_response(error: RequestError) -> Response:
    return Response(error.body, error.status, error.headers, "application/json")


class Pages:
    """An ASGI application for every path that makes no prediction."""

    def __init__(self, watchers: list[AliasWatcher], access: Access, metrics: Metrics) -> None:
        self._watchers = watchers
        self._access = access
        self._metrics = metrics
        routes = [
            Route("/health", self._health),
            Route("/ready", self._ready),
            Route("/ping", self._ping),
            Route("/models", self._models),
            Route("/metrics", self._prometheus),
            Route("/openapi.json", self._openapi),
            *(Route(path, partial(_file, *file)) for path, file in _FILES.items()),
        ]
        self._router = Router(routes, redirect_slashes=False, default=self._not_found)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._access.check_host(dict(scope["headers"]))
            await self._router(scope, receive, send)
        except RequestError as error:
            await error_response(error)(scope, receive, send)

    async def _health(self, request: Request) -> Response:
        """Report health, always with a 200: a restart would not help while the registry is down."""
        degraded = any(watcher.problem for watcher in self._watchers)
        health: dict[str, Any] = {"status": "degraded" if degraded else "ok"}
        if self._access.admits(dict(request.headers.raw)):
            health["models"] = [_state(watcher) for watcher in self._watchers]
        return JSONResponse(health)

    async def _ready(self, request: Request) -> Response:
        if request.state.uvicorn.lame_duck:
            raise RequestError(503, "The server is stopping.")
        return JSONResponse({"status": "ready"})

    async def _ping(self, request: Request) -> Response:
        return Response("\n", media_type="application/json")

    async def _models(self, request: Request) -> Response:
        self._access.check_key(dict(request.headers.raw))
        return JSONResponse([_state(watcher) | _schema(watcher) for watcher in self._watchers])

    def _prometheus(self, request: Request) -> Response:  # reads files, so Starlette uses a thread
        self._access.check_key(dict(request.headers.raw))
        return Response(self._metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _openapi(self, request: Request) -> Response:
        """Describe the API. Only a client with the key learns the models' names and columns."""
        shown = self._watchers if self._access.admits(dict(request.headers.raw)) else []
        models = {watcher.reference: watcher.loaded.model for watcher in shown}
        return JSONResponse(describe_api(models, needs_key=bool(self._access.key)))

    async def _not_found(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._access.check_key(dict(scope["headers"]))
        paths = ", ".join(f"/models/{watcher.reference}/predict" for watcher in self._watchers)
        raise RequestError(404, f"There is no {scope['path']!r:.200}. See /docs, or POST {paths}.")


async def _file(name: str, media_type: str, request: Request) -> Response:
    content = files("textmill.serving").joinpath(name).read_bytes()
    return Response(content, headers=FILE_HEADERS, media_type=media_type)


def _state(watcher: AliasWatcher) -> dict[str, Any]:
    return {
        "name": watcher.reference,
        "version": watcher.loaded.version.number,
        "age_seconds": round(watcher.age_seconds),
        "problem": watcher.problem,
    }


def _schema(watcher: AliasWatcher) -> dict[str, Any]:
    model = watcher.loaded.model
    thresholds = dict(zip(model.classes, model.rule.thresholds.tolist(), strict=True))
    return {
        "classes": model.classes,
        "multilabel": model.multilabel,
        "text": model.inputs.text,
        "features": model.inputs.features,
        "defaults": model.inputs.defaults,
        "example": model.inputs.example,
        "thresholds": thresholds if model.multilabel else None,
        "min_confidence": model.withholding.min_confidence,
        "min_familiarity": model.withholding.min_familiarity,
    }

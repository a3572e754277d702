"""The labelling page's web server. It has the access rules and the limits of `serve`."""

import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Annotated, Any

import orjson
import uvicorn
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from textmill.annotation.session import Session
from textmill.errors import InputError, TextmillError
from textmill.serving.access import Access, access_for
from textmill.serving.errors import RequestError
from textmill.serving.pages import FILE_HEADERS, error_response
from textmill.serving.server import resolve_host, uvicorn_config
from textmill.system.ports import listen

_PACKAGE_OF_FILE = {
    **dict.fromkeys(("label.html", "label.css", "label.js", "progress.js"), "annotation"),
    **dict.fromkeys(("style.css", "client.js", "direction.js", "element.js"), "serving"),
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_MAX_BODY_BYTES = 1024**2
# After each system call, a request waits this long for the learner's thread to release the GIL.
_GIL_SECONDS = 0.001


class _Call(BaseModel):
    person: Annotated[str, Field(min_length=1, max_length=100)]
    task: str = ""
    labels: list[str] | None = None


def create_app(session: Session, access: Access) -> Starlette:
    def label(call: _Call) -> dict[str, Any]:
        if call.labels is None:
            raise InputError("Give `labels`, a list of classes.")
        return session.label(call.person, call.task, call.labels)

    actions: dict[str, Callable[[_Call], dict[str, Any]]] = {
        "next": lambda call: session.next(call.person),
        "progress": lambda call: session.progress(call.person),
        "label": label,
        "skip": lambda call: session.skip(call.person, call.task),
        "undo": lambda call: session.undo(call.person),
    }

    async def respond(request: Request) -> Response:
        name, headers = request.path_params["name"] or "label.html", dict(request.headers.raw)
        try:
            access.check_host(headers)
            if request.method != "POST" and name in _PACKAGE_OF_FILE:
                content = files(f"textmill.{_PACKAGE_OF_FILE[name]}").joinpath(name).read_bytes()
                return Response(content, 200, FILE_HEADERS, _TYPES[name.rpartition(".")[2]])
            access.check_key(headers)
            if request.method != "POST" or name not in actions:
                raise RequestError(404, f"There is no {name!r:.200}. The page is at /.")
            reply = await run_in_threadpool(actions[name], await _read(request))
            return Response(orjson.dumps(reply), media_type="application/json")
        except RequestError as error:
            return error_response(error)
        except TextmillError as error:
            status = 400 if isinstance(error, InputError) else 503
            return error_response(RequestError(status, str(error)))

    return Starlette(routes=[Route("/{name:path}", respond, methods=["GET", "POST"])])


async def _read(request: Request) -> _Call:
    # Another site's page cannot send this type, so it cannot label through a person's browser.
    if request.headers.get("content-type", "").partition(";")[0].lower() != "application/json":
        raise RequestError(415, "Send Content-Type: application/json.")
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _MAX_BODY_BYTES:
            raise RequestError(413, f"A body may be {_MAX_BODY_BYTES:,} bytes.")
    try:
        return _Call.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        raise RequestError(400, ": ".join([*map(str, problem["loc"]), problem["msg"]])) from None


@contextmanager
def open_port(
    host: str, port: int, *, allow_no_key: bool
) -> Iterator[tuple[str, Callable[[Session], None]]]:
    """The page's URL, and a function that serves a session there until Ctrl-C or SIGTERM.

    The port is opened first, so that a wrong setting is reported before any file is read.
    """
    family, address = resolve_host(host)
    access = access_for(host, address, allow_no_key=allow_no_key)

    def serve(session: Session) -> None:
        gc.freeze()  # otherwise each full garbage collection would walk every row of the pool
        sys.setswitchinterval(_GIL_SECONDS)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn_config(create_app(session, access))).run([listener])

    with listen(port, address, family) as listener:
        shown = f"[{host}]" if ":" in host else host
        yield f"http://{shown}:{listener.getsockname()[1]}", serve

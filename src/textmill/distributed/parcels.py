"""Large values on their way to other machines: packed once by the driver, opened once by a worker.

Whatever is packed later refers to a shared value by its token, wherever in it the value sits.
"""

import dataclasses
import io
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

_IDLE_SECONDS = 1800  # after this a worker drops what a killed driver left behind


@dataclass(frozen=True)
class Packed:
    content: bytes
    needs: frozenset[str]  # the tokens that it refers to, directly or not


class Parcels:
    """The driver's side."""

    def __init__(self) -> None:
        self.by_token: dict[str, Packed] = {}
        self._shared: dict[int, tuple[str, Any]] = {}  # holding the value keeps its id unique

    def share(self, value: Any) -> None:
        """A dataclass goes field by field, so that a changed copy costs only what changed."""
        if dataclasses.is_dataclass(value):
            for each in dataclasses.fields(value):
                self._add(getattr(value, each.name))
        self._add(value)

    def pack(self, value: Any) -> Packed:
        content, needs, parcels = io.BytesIO(), set[str](), self

        class Packer(pickle.Pickler):
            def persistent_id(self, item: Any) -> str | None:
                token, _ = parcels._shared.get(id(item), (None, None))
                if token:
                    needs.update({token}, parcels.by_token[token].needs)
                return token

        Packer(content, pickle.HIGHEST_PROTOCOL).dump(value)
        return Packed(content.getvalue(), frozenset(needs))

    def _add(self, value: Any) -> None:
        if id(value) not in self._shared and not isinstance(value, int | float | str | None):
            token = uuid.uuid4().hex
            self.by_token[token] = self.pack(value)
            self._shared[id(value)] = token, value


@dataclass
class _Held:
    content: bytes | None  # until it is opened
    value: Any = None
    used: float = field(default_factory=time.monotonic)
    opening: threading.Lock = field(default_factory=threading.Lock)


# The worker's side. Dask's own store drops spare copies, and their caches with them.
_held: dict[str, _Held] = {}


@cache
def running_version() -> str:
    return version("textmill")


def lacking(tokens: Iterable[str]) -> list[str]:
    return [token for token in tokens if token not in _held]


def receive(contents: dict[str, bytes]) -> None:
    stale = time.monotonic() - _IDLE_SECONDS
    forget([token for token, held in list(_held.items()) if held.used < stale])
    _held.update({token: _Held(content) for token, content in contents.items()})


def forget(tokens: Iterable[str]) -> None:
    for token in tokens:
        _held.pop(token, None)


def answer(call: bytes, needs: Iterable[str]) -> bytes | None:
    """The pickled result of a packed function and its arguments, or None if a parcel is lacking."""
    try:
        parcels = {token: _held[token] for token in needs}
    except KeyError:
        return None
    for held in parcels.values():
        held.used = time.monotonic()
    function: Callable[..., Any]
    function, arguments = _unpack(call, parcels)
    return pickle.dumps(function(*arguments), pickle.HIGHEST_PROTOCOL)


def _unpack(content: bytes, parcels: dict[str, _Held]) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, token: str) -> Any:
            held = parcels[token]
            with held.opening:
                if held.content is not None:
                    held.value, held.content = _unpack(held.content, parcels), None
            return held.value

    return Unpacker(io.BytesIO(content)).load()

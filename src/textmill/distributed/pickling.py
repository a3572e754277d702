"""Pickles that refer to shared values instead of holding them.

Dask finds scattered data only among a call's arguments. These find it anywhere, such as in a field
of a dataclass, so a changed copy of a large dataclass costs only what changed.
"""

import dataclasses
import io
import pickle
from importlib.metadata import version
from typing import Any

VERSION = version("textmill")


@dataclasses.dataclass(frozen=True, eq=False)
class Pickled:
    """A pickle, and the shared values that it refers to by position."""

    content: bytes
    references: list["Pickled"]


class SharedValues:
    """The values that go to each worker only once."""

    def __init__(self) -> None:
        self._by_id: dict[int, Pickled] = {}
        self._values: list[Any] = []  # while a value lives, no other can have its id

    def add(self, value: Any) -> None:
        """Share a value, and each of its fields if it is a dataclass."""
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        for part in [*(getattr(value, field.name) for field in fields), value]:
            if id(part) not in self._by_id and not isinstance(part, int | float | str | None):
                self._by_id[id(part)] = self.dumps(part)
                self._values.append(part)

    def dumps(self, value: Any) -> Pickled:
        """Pickle a value, leaving out the shared values in it."""
        content, positions, shared = io.BytesIO(), dict[Pickled, int](), self._by_id

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: Any) -> int | None:
                known = shared.get(id(item))
                return positions.setdefault(known, len(positions)) if known else None

        Pickler(content, pickle.HIGHEST_PROTOCOL).dump(value)
        return Pickled(content.getvalue(), list(positions))


def loads(content: bytes, references: tuple[Any, ...]) -> Any:
    """Unpickle on a worker, given the shared values that the pickle refers to."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return references[position]

    return Unpickler(io.BytesIO(content)).load()

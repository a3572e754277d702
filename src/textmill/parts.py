"""The saved format: a tree of dataclasses, written as JSON and arrays and never as a pickle."""

import dataclasses
import hashlib
import importlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from textmill.errors import TextmillError

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_KINDS: dict[str, type["Part"]] = {}
# Between them, these import every kind of part in a model, which registers it in _KINDS.
_MODULES = (
    "features.catalogue",
    "models.boosted",
    "models.gaussian",
    "models.model",
    "models.pipeline",
    "models.prototypes",
    "models.staged",
    "neural.scorers",
)


class Part:
    """A dataclass that can be saved: `class Linear(Part, kind="linear")`.

    Its fields hold JSON values, tuples, numeric arrays, bytes and other parts. The kind and the
    field names are the stored format: renaming one needs a migration, adding one needs a default.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind = kind
            _KINDS[kind] = cls

    def __getstate__(self: Any) -> dict[str, Any]:
        """The fields alone, so that a part is sent to another process without its caches."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def redacted(self) -> Self:
        """A copy for an export. It answers alike, but holds no word of the data, and no path."""
        return self


P = TypeVar("P", bound=Part)


def walk(value: object) -> Iterator[Part]:
    """Every part in a part, a list or a tuple, itself included, in the order of the fields."""
    if isinstance(value, Part):
        yield value
        value = list(value.__getstate__().values())
    if isinstance(value, list | tuple):
        for member in value:
            if isinstance(member, Part | list | tuple):  # spares a call for each word of a list
                yield from walk(member)


def redact(value: Any) -> Any:
    """A copy of a part, a list or a tuple, in which every part is `redacted`."""
    if isinstance(value, Part):
        fields = {name: redact(field) for name, field in value.__getstate__().items()}
        return type(value)(**fields).redacted()
    return type(value)(map(redact, value)) if type(value) in (list, tuple) else value


def hash_name(name: str) -> str:
    """What a redacted part keeps in place of a category or a word. It must never change."""
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def save(part: Part, folder: Path) -> None:
    """Write `part` into a new folder."""
    folder.mkdir(parents=True)
    manifest = {"format_version": FORMAT_VERSION, "root": _encode(part, folder, {})}
    (folder / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def load(expected: type[P], folder: Path) -> P:
    """Read back what `save` wrote."""
    for module in _MODULES:
        importlib.import_module(f"textmill.{module}")
    try:
        manifest = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))
        if manifest["format_version"] > FORMAT_VERSION:
            raise TextmillError(
                f"{folder} has format {manifest['format_version']}, and this textmill reads up "
                f"to format {FORMAT_VERSION}. Upgrade textmill."
            )
        part = _decode(manifest["root"], folder, {})
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise TextmillError(f"The saved model in {folder} cannot be read: {error!r}") from error
    if not isinstance(part, expected):
        raise TextmillError(f"{folder} does not hold a {expected.kind}.")
    return part


def _encode(value: Any, folder: Path, files: dict[int, str]) -> Any:
    match value:
        case Part():
            fields = _encode(value.__getstate__(), folder, files)["dict"]
            return {"part": value.kind, "fields": fields}
        case dict():
            return {"dict": {key: _encode(item, folder, files) for key, item in value.items()}}
        case tuple():
            return {"tuple": [_encode(item, folder, files) for item in value]}
        case list():
            return [_encode(item, folder, files) for item in value]
        case np.ndarray() | bytes():
            if id(value) not in files:  # members of a blend share their encoder's weights
                files[id(value)] = _write_file(value, folder / str(len(files)))
            return {"file": files[id(value)]}
        case np.generic():
            return value.item()
    return value


def _write_file(value: Any, stem: Path) -> str:
    if isinstance(value, bytes):
        path = stem.with_suffix(".bin")
        path.write_bytes(value)
    else:
        path = stem.with_suffix(".npy")
        np.save(path, value, allow_pickle=False)
    return path.name


def _decode(value: Any, folder: Path, files: dict[str, Any]) -> Any:
    match value:
        case {"part": kind, "fields": fields}:
            return _KINDS[kind](**_decode({"dict": fields}, folder, files))
        case {"dict": items}:
            return {key: _decode(item, folder, files) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(_decode(items, folder, files))
        case {"file": name}:
            if name not in files:
                path = folder / Path(name).name
                is_array = path.suffix == ".npy"
                files[name] = np.load(path, allow_pickle=False) if is_array else path.read_bytes()
            return files[name]
        case list():
            return [_decode(item, folder, files) for item in value]
    return value

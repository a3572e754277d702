"""An export's files, and whether a reference names an export or a model in the store.

    README.md              the card
    export.json            the model's name and version, and the name of the folder below
    predictor-1a2b3c4d/    the model, in the saved format

Each export writes its model to a new folder, and then replaces `export.json` in one step. So a
server that is watching the export never reads half of one model and half of another.
"""

import json
import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from textmill import parts
from textmill.errors import InputError, TextmillError
from textmill.store.connection import Store
from textmill.store.registry import Registry
from textmill.store.version import REFERENCE, Version
from textmill.system.install import IS_LIGHT, require_light_extra

if TYPE_CHECKING:
    from textmill.models.model import Model

CARD, MANIFEST = "README.md", "export.json"
FORMAT = "textmill export 1"
PREDICTOR = re.compile("predictor-[0-9a-f]{8}")
# The kinds of part that need a module which the light distribution leaves to an extra.
_MODULES = {
    "arabic_light_stems": "tashaphyne",
    "snowball_stems": "nltk",
    "trees": "lightgbm",
    "word_tokens": "nltk",
}


@dataclass(frozen=True)
class Export:
    """An exported folder. It has the two methods of a `Registry` that predicting needs."""

    folder: Path

    def resolve(self, reference: object = None) -> Version:
        """The version that the folder holds now. Its `source` is the model's folder."""
        file = self.folder / MANIFEST
        try:
            manifest = json.loads(file.read_bytes())
            if manifest["format"] != FORMAT:
                raise ValueError(f"this textmill does not know the format {manifest['format']!r}")
            if not PREDICTOR.fullmatch(manifest["predictor"]):
                raise ValueError(f"{manifest['predictor']!r} is not a model's folder")
            return Version(
                str(manifest["name"]),
                int(manifest["version"]),
                run_id="",
                aliases=[],
                created=datetime.fromisoformat(manifest["created"]),
                tags={},
                description="",
                source=str(self.folder / manifest["predictor"]),
            )
        except OSError as error:
            raise TextmillError(f"{file} cannot be read: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{file} was not written by `textmill export`: {cause}.") from None

    def load(self, version: Version) -> "Model":
        from textmill.models.model import Model

        model = parts.load(Model, Path(version.source))
        for module in extra_modules(model):  # now, since a later stage may load only on first use
            require_light_extra(module, "This model")
        return model

    def files(self) -> list[Path]:
        """The files and the folder that belong to the export. Any others are the user's."""
        return [self.folder / CARD, self.folder / MANIFEST, Path(self.resolve().source)]


def extra_modules(model: "Model") -> list[str]:
    """The modules that a model needs beyond those of the light distribution."""
    return sorted({_MODULES[part.kind] for part in parts.walk(model) if part.kind in _MODULES})


def find_source(
    reference: str | os.PathLike[str], registry: Registry | None = None
) -> Export | Registry:
    """The export that a reference names, or else the registry, which is opened if need be.

    If `tickets` could name either, it means the store's model. Otherwise an old export would hide
    each new champion. `./tickets` and a `Path` always name a folder. So does any reference in the
    light install, which reads no store.
    """
    folder = Path(os.path.expanduser(reference))  # noqa: PTH111 (never raises)
    export = Export(folder.absolute()) if os.path.isfile(folder / MANIFEST) else None  # noqa: PTH113
    named = REFERENCE.fullmatch(reference) if isinstance(reference, str) else None
    if named and named["name"] not in (".", "..", "~") and not IS_LIGHT:
        registry = registry or Registry(Store())
        return export if export and not _has_model(registry, named["name"], export) else registry
    if export:
        return export
    if os.path.isdir(folder):  # noqa: PTH112 (never raises)
        raise InputError(f"The folder {folder} is not an exported model: it has no {MANIFEST}.")
    names = "" if IS_LIGHT else ", or name a model as NAME, NAME@alias or NAME/3"
    raise InputError(
        f"There is no folder {os.fspath(reference)!r}. "
        f"Give the folder that `textmill export` wrote{names}."
    )


def _has_model(registry: Registry, name: str, export: Export) -> bool:
    """Whether the store has a model of this name.

    A store on a server is asked only if the exported model has that name too.
    """
    may_ask = registry.store.database or name == export.resolve().name
    return bool(may_ask and registry.versions(name))

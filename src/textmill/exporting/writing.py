"""Writes an export, into an empty folder or over an earlier export."""

import json
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from textmill import parts
from textmill.data.output_files import exit_on_signals, open_output
from textmill.errors import InputError, TextmillError
from textmill.exporting.card import model_card
from textmill.exporting.folder import CARD, FORMAT, MANIFEST, PREDICTOR, Export
from textmill.models.model import Model
from textmill.store.version import Version
from textmill.system.install import release


def write_export(folder: Path, model: Model, version: Version, scores: Mapping[str, Any]) -> None:
    """Write the model and its card. After a failure, an earlier export is as it was."""
    old = _earlier_predictor(folder)
    card = model_card(model, version, scores)
    predictor = folder / f"predictor-{secrets.token_hex(4)}"
    manifest = {
        "format": FORMAT,
        "textmill": release(),
        "name": version.name,
        "version": version.number,
        "created": version.created.isoformat(),
        "predictor": predictor.name,
    }
    with exit_on_signals():
        try:
            parts.save(parts.redact(model), predictor)
            with open_output(folder / MANIFEST) as stream:
                stream.write(json.dumps(manifest, indent=2).encode() + b"\n")
        except BaseException as error:
            shutil.rmtree(predictor, ignore_errors=True)
            if isinstance(error, OSError):
                raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
            raise
    with open_output(folder / CARD) as stream:
        stream.write(card.encode(errors="replace"))
    if old:
        shutil.rmtree(old, ignore_errors=True)


def _earlier_predictor(folder: Path) -> Path | None:
    """The model's folder in the export that will be replaced. Refuses to replace anything else."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Export to a new or empty folder.")
    with suppress(TextmillError):
        return Path(Export(folder).resolve().source)
    # A model's folder with no manifest is left from an export that was killed.
    if others := sorted(e.name for e in folder.iterdir() if not PREDICTOR.fullmatch(e.name)):
        raise InputError(
            f"{folder} is not an export, and holds other files, such as {others[0]!r}. "
            "Export to a new or empty folder."
        )
    return None

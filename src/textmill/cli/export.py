"""`textmill export`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from textmill import api
from textmill.cli import options as o
from textmill.system.terminal import show


def export(
    reference: o.Reference,
    folder: Annotated[
        Path, Argument(help="A new or empty folder, or an earlier export.", metavar="FOLDER")
    ],
) -> None:
    """Write a model to a folder that `predict` and `serve` can use with no store."""
    from textmill.exporting.folder import CARD, Export

    folder = api.export(reference, folder)
    version = Export(folder).resolve()
    megabytes = sum(file.stat().st_size for file in Path(version.source).iterdir()) / 1e6
    path = str(folder) if folder.is_absolute() or folder.name in ("", "..") else f"./{folder}"
    show(f"Exported {version} to {path} ({megabytes:,.1f} MB). Its card is {folder / CARD}.")
    show(f"Next: textmill serve {shlex.quote(path)}")

"""The Python interface. So that `import textmill` is quick, each function imports what it needs."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textmill.system.install import require_full_install
from textmill.training.results import TrainResult

if TYPE_CHECKING:
    import pandas as pd

    from textmill.exporting.folder import Export
    from textmill.models.model import Model
    from textmill.store.connection import Store
    from textmill.store.registry import Registry


def open_registry() -> "Registry":
    """The model registry at `MLFLOW_TRACKING_URI`, or else in `TEXTMILL_HOME` or `./mlruns`."""
    from textmill.store.connection import Store
    from textmill.store.registry import Registry

    return Registry(Store())


def store_files(store: "Store") -> list[Path]:
    """The store's database and folders on this machine, which no output may overwrite."""
    from textmill.data.output_files import sqlite_files
    from textmill.feedback.location import database_file

    files = [store.home / name for name in ("artifacts", "cache", "locks", "studies")]
    files += sqlite_files(database_file(store))
    if store.database:
        files += [*sqlite_files(store.database.path), store.database.folder / "artifacts"]
    return files


def model_files(source: "Export | Registry") -> list[Path]:
    """The files of an export or of a store, which no output may overwrite."""
    from textmill.exporting.folder import Export

    return source.files() if isinstance(source, Export) else store_files(source.store)


def load(reference: str | os.PathLike[str]) -> "Model":
    """The champion of `NAME`, the version `NAME@alias` or `NAME/3`, or the model in an export."""
    from textmill.exporting.folder import find_source

    source = find_source(reference)
    return source.load(source.resolve(os.fspath(reference)))


def export(reference: str, folder: str | os.PathLike[str]) -> Path:
    """Write a version and its card to a folder that needs no store, and return the folder."""
    require_full_install("Exporting")
    from textmill.exporting.writing import write_export

    registry, folder = open_registry(), Path(folder).expanduser()
    version = registry.resolve(reference)
    write_export(folder, registry.load(version), version, registry.scores(version))
    return folder


def train(source: "str | os.PathLike[str] | pd.DataFrame", /, **settings: Any) -> TrainResult:
    """Do what `textmill train` does, on a data file, a job file or a DataFrame.

    The settings are the keys of a job: `train(frame, name="tickets", text="body", label="topic")`.
    """
    require_full_install("Training")
    from textmill.config.loading import load_job
    from textmill.data.dataframes import label_type, save_dataframe
    from textmill.orchestration.launch import run_flow

    settings = {key: _with_plain_paths(value) for key, value in settings.items()}
    with tempfile.TemporaryDirectory() as scratch:  # Prefect would record a DataFrame argument
        frame = settings.get("data") if isinstance(source, str | os.PathLike) else source
        if not isinstance(source, str | os.PathLike):
            source = save_dataframe(source, Path(scratch, "model.parquet"))
        for key in ("data", "test"):
            if hasattr(settings.get(key), "columns"):
                settings[key] = save_dataframe(settings[key], Path(scratch, f"{key}.parquet"))
        job = load_job(os.fspath(source), settings)
        if frame is not None and hasattr(frame, "columns") and "label_type" not in settings:
            job = job.model_copy(update={"label_type": label_type(frame, job)})
        result: TrainResult = run_flow("train", job)
    return result


def _with_plain_paths(value: Any) -> Any:
    """A setting with each `Path` in it turned into a string."""
    if isinstance(value, list | tuple):
        return [_with_plain_paths(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value

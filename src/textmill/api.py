"""The Python interface. Everything heavy is imported on first use."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textmill.errors import InputError
from textmill.training.results import TrainResult

if TYPE_CHECKING:
    import pandas as pd

    from textmill.config.job import Job
    from textmill.models.model import Model
    from textmill.store.connection import Store
    from textmill.store.registry import Registry


def open_registry() -> "Registry":
    """The registry of the store that the environment names."""
    from textmill.store.connection import Store
    from textmill.store.registry import Registry

    return Registry(Store())


def store_files(store: "Store") -> list[Path]:
    """The store's database and folders on this machine, which no output may overwrite."""
    from textmill.data.output_files import sqlite_files

    files = [store.home / name for name in ("artifacts", "cache", "locks", "studies")]
    if store.database:
        files += [*sqlite_files(store.database.path), store.database.folder / "artifacts"]
    return files


def load(reference: str) -> "Model":
    """The champion of `NAME`, or the version that `NAME@alias` or `NAME/3` names."""
    registry = open_registry()
    return registry.load(registry.resolve(reference))


def train(source: "str | os.PathLike[str] | pd.DataFrame", /, **settings: Any) -> TrainResult:
    """Do what `textmill train` does, on a data file, a job file or a DataFrame.

    The settings are the keys of a job: `train(frame, name="tickets", text="body", label="topic")`.
    """
    from textmill.config.loading import load_job
    from textmill.orchestration.launch import run_flow

    settings = {key: _with_plain_paths(value) for key, value in settings.items()}
    with tempfile.TemporaryDirectory() as scratch:  # a flow is given paths, never the data itself
        frame = settings.get("data") if isinstance(source, str | os.PathLike) else source
        if not isinstance(source, str | os.PathLike):
            source = _as_file(source, Path(scratch, "model.parquet"))
        for key in ("data", "test"):
            if hasattr(settings.get(key), "columns"):
                settings[key] = _as_file(settings[key], Path(scratch, f"{key}.parquet"))
        job = load_job(os.fspath(source), settings)
        if frame is not None and hasattr(frame, "columns") and "label_type" not in settings:
            job = job.model_copy(update={"label_type": _label_type(frame, job)})
        result: TrainResult = run_flow("train", job)
    return result


def _with_plain_paths(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_with_plain_paths(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_file(frame: "pd.DataFrame", path: Path) -> str:
    from textmill.data.reading import as_text_frame

    if not hasattr(frame, "columns"):
        raise InputError(f"train takes a path or a DataFrame, not a {type(frame).__name__}.")
    as_text_frame(frame).to_parquet(path, index=False)
    os.utime(path, (0, 0))  # it is complete, so the reader need not wait for it to settle
    return str(path)


def _label_type(frame: "pd.DataFrame", job: "Job") -> str:
    """Integer and boolean labels are given back as such."""
    from pandas.api.types import infer_dtype

    from textmill.data.headers import match_column
    from textmill.data.roles import assign_roles, read_job_data

    table = read_job_data(job)
    columns, names = assign_roles(table, job)[1].columns, [str(each) for each in frame.columns]
    if len(columns) != 1 or job.class_names or not (name := match_column(columns[0], names)):
        return "str"
    labels = frame.iloc[:, names.index(name)].dropna().astype(object).infer_objects()
    return {"integer": "int", "boolean": "bool"}.get(infer_dtype(labels.convert_dtypes()), "str")

"""Builds a `Job` from a job file or a data file, and the flags that override it."""

import io
import re
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlsplit

import yaml
from pydantic import ValidationError

from textmill.config.job import Job
from textmill.config.reading import settings_error
from textmill.errors import InputError
from textmill.system.environment import without_secrets


class _StringLoader(yaml.SafeLoader):
    """A YAML loader that keeps `007`, `no` and `1.0` as strings, since they may be class names.

    Pydantic then converts each value to its key's type.
    """


_StringLoader.yaml_implicit_resolvers = {
    first: [entry for entry in resolvers if entry[0].endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def is_job_file(source: str) -> bool:
    return source.lower().endswith((".yaml", ".yml"))


def load_job(source: str, overrides: Mapping[str, Any]) -> Job:
    """The job for a job file or a data file. `overrides` may have dotted keys: `split.share`."""
    settings = _read_job_file(Path(source)) if is_job_file(source) else {"data": source}
    settings.setdefault("name", _name_from(source))
    for key, value in overrides.items():
        section, _, inner = key.partition(".")
        section = section.replace("-", "_")
        if inner:
            known = settings.get(section)
            value = {**(known if isinstance(known, dict) else {}), inner: value}
        settings[section] = value
    if "data" not in settings:
        raise InputError(f"{source} names no data. Add a `data` key to it, or pass --data FILE.")
    try:
        return Job.model_validate(settings)
    except ValidationError as error:
        raise settings_error(error, Job, "The job") from None


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """The key and value of a `--set KEY=VALUE`. The value is written as in a job file."""
    key, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, and was given {assignment!r}.")
    structured = value.startswith(("[", "{")) or value in ("null", "")
    return key.strip(), _parse_yaml(value.encode(), "--set") if structured else value


def _name_from(source: str) -> str:
    stem = PurePath(urlsplit(source).path if "://" in source else source).name.partition(".")[0]
    return re.sub(r"[^\w-]+", "-", stem).strip("-_")[:100] or "model"


def _parse_yaml(text: bytes, origin: str) -> Any:
    try:
        # Given a stream, PyYAML does not quote the faulty line, which may hold a secret.
        return yaml.load(io.BytesIO(text), _StringLoader)
    except yaml.YAMLError as error:
        raise InputError(without_secrets(f"{origin} is not valid YAML: {error}")) from None


def _read_job_file(path: Path) -> dict[str, Any]:
    try:
        settings = _parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"The job file {path} cannot be read: {error.strerror}.") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold keys and values, such as `data: tickets.csv`.")
    folder = path.resolve().parent
    settings = {str(key).replace("-", "_"): value for key, value in settings.items()}
    for key, value in settings.items():
        if key in ("data", "test", "unlabelled", "classes"):
            settings[key] = _each_string(value, lambda name: data_path(name, folder))
        elif key in ("validation", "encoder", "search", "variants"):
            settings[key] = _each_string(value, lambda name: _resolve_file(name, folder))
    return settings


def _each_string(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_string(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def data_path(name: str, folder: Path) -> str:
    """A data source, with a relative path resolved against `folder`."""
    is_path = "://" not in name and not name.startswith("${")
    return str(folder / Path(name).expanduser()) if is_path else name


def _resolve_file(value: str, folder: Path) -> str:
    """The value with a full path, if it names a file in `folder`, as `a.txt` or `step:a.txt`."""
    step, colon, name = value.rpartition(":")
    looks_like_path = "/" in name or re.search(r"\.[a-z]+$", name)
    return (
        f"{step}{colon}{folder / name}" if looks_like_path and (folder / name).exists() else value
    )

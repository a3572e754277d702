"""What textmill reads from, and sets in, the process environment."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from textmill.errors import InputError

_NO_TELEMETRY = {
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}
_CGROUP_MEMORY_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),  # cgroup version 2
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"(://[^\s/:@]*:)(?!\$\{\w+\}@)\S*@")
_QUERY = re.compile(r"(://[^\s?]{1,2000}\?)\S+")
_temporary_home = ContextVar("temporary_home", default="")


def disable_telemetry() -> None:
    """Keep the libraries from reporting home, unless the user has decided otherwise."""
    for variable, value in _NO_TELEMETRY.items():
        os.environ.setdefault(variable, value)


def home() -> Path:
    """The folder of the embedded store."""
    folder = _temporary_home.get() or os.environ.get("TEXTMILL_HOME") or "mlruns"
    return Path(folder).expanduser().resolve()


@contextmanager
def temporary_home() -> Iterator[None]:
    """In the block and on this thread, `home` is a new folder, which is then deleted."""
    with tempfile.TemporaryDirectory(prefix="textmill-") as folder:
        token = _temporary_home.set(folder)
        try:
            yield
        finally:
            _temporary_home.reset(token)


def cache_folder() -> Path:
    """The folder for files that all stores share, such as encoders. It is safe to delete."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("TEXTMILL_CACHE") or user_cache / "textmill").expanduser()


def download_folder(name: str) -> Path | None:
    """The folder for a library's downloads if TEXTMILL_CACHE is set, or None for its default."""
    return cache_folder() / name if os.environ.get("TEXTMILL_CACHE") else None


@cache
def cores() -> int:
    """How many cores this process may use, given its CPU affinity and its container's quota."""
    from joblib import cpu_count  # 70 ms, which a prediction of a few texts does not need

    return int(cpu_count())


def memory_limit() -> int:
    """The bytes of memory that the machine has, or that its container may use if that is less."""
    import psutil  # only training needs it

    limits = [psutil.virtual_memory().total]
    for file in _CGROUP_MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            limits.append(int(file.read_text()))
    return min(limits)


def available_memory() -> int:
    """The bytes of memory that this process can still take."""
    import psutil

    below_limit = memory_limit() - psutil.Process().memory_info().rss
    return min(psutil.virtual_memory().available, below_limit)


def expand_variables(setting: str) -> str:
    """Fill in each `${NAME}`. Call this at the moment of use: the result may hold a secret."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"The job needs the environment variable {match[1]}, which is unset.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value, setting)


def by_reference(setting: str, variable: str) -> str:
    """The setting or, if it holds a secret, a `${variable}` that is set to its value."""
    if setting == without_secrets(setting):
        return setting
    os.environ[variable] = expand_variables(setting)
    return f"${{{variable}}}"


def without_secrets(message: str) -> str:
    """Mask the password and the query string of every URL in a message."""
    return _QUERY.sub(r"\1***", _PASSWORD.sub(r"\1***@", message))


def find_resource(name: str) -> Path:
    """The path of a word list or vector file: as given, or else inside `TEXTMILL_RESOURCES`."""
    path = Path(name).expanduser()
    folder = os.environ.get("TEXTMILL_RESOURCES")
    if path.is_file():
        return path
    if folder and (Path(folder) / path).is_file():
        return Path(folder) / path
    raise InputError(
        f"The file {name} was not found. Put it beside the job file, or in the folder that "
        f"TEXTMILL_RESOURCES names (now {folder or 'unset'})."
    )

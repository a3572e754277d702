"""The log of inputs and predictions, as JSON Lines that `textmill drift` can read."""

import logging
import math
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote

import orjson
from filelock import FileLock
from prometheus_client import Counter

from textmill.data.cells import as_text
from textmill.data.column_names import match_column
from textmill.errors import InputError
from textmill.serving.watcher import LoadedModel

if TYPE_CHECKING:
    from textmill.models.model import Answer

logger = logging.getLogger(__name__)

FILE_BYTES = 100 * 1024**2
OLDER_FILES = 4
_MAX_BUFFER_BYTES = 64 * 1024**2  # past this, rows are dropped so that requests go on
_WRITE_SECONDS = 0.2
_OWNER_ONLY = 0o600


def log_paths(path: Path, references: Sequence[str]) -> dict[str, Path]:
    """Create and return each model's log file. Models get one each, as drift is per model."""
    paths = {
        reference: path.with_name(f"{path.stem}-{quote(reference, safe='@')}{path.suffix}")
        if len(references) > 1 and not path.is_dir()
        else path
        for reference in references
    }
    for each in paths.values():
        try:
            if each.exists() and not each.is_file():
                raise InputError(f"--prediction-log must name a file, and {each} is not one.")
            for file in _rotation(each):
                if file.exists() and not _is_log(file):
                    raise InputError(
                        f"--prediction-log would write over {file}, which is not a prediction "
                        "log. Choose another name."
                    )
            each.parent.mkdir(parents=True, exist_ok=True)
            _open(each).close()
            each.chmod(_OWNER_ONLY)
        except OSError as error:
            raise InputError(f"Cannot write --prediction-log {each}: {error.strerror}.") from None
    return paths


class PredictionLog:
    """A buffered, rotating log file that threads and worker processes can share."""

    def __init__(self, path: Path, unlogged: Counter, file_bytes: int = FILE_BYTES) -> None:
        self._path = path
        self._unlogged = unlogged
        self._file_bytes = file_bytes
        self._file_lock = FileLock(path.with_name(f".{path.name}.lock"), mode=_OWNER_ONLY)
        self._buffer_lock, self._flush_lock = threading.Lock(), threading.Lock()
        self._buffer = bytearray()
        self._failing = False

    def add(self, loaded: LoadedModel, rows: Sequence[Any], answers: "list[Answer]") -> None:
        lines = b"".join(_lines(loaded, rows, answers))
        with self._buffer_lock:
            if len(self._buffer) > _MAX_BUFFER_BYTES:
                self._unlogged.inc(len(rows))
            else:
                self._buffer += lines

    def keep_writing(self) -> None:
        while True:
            time.sleep(_WRITE_SECONDS)
            self.flush()

    def flush(self) -> None:
        with self._flush_lock:  # so that the last flush waits for one that is under way
            with self._buffer_lock:
                lines, self._buffer = self._buffer, bytearray()
            if lines:
                self._write(lines)

    def _write(self, lines: bytearray) -> None:
        try:
            with self._file_lock:
                self._append(lines)
            self._failing = False
        except OSError as error:
            self._unlogged.inc(lines.count(b"\n"))
            if not self._failing:
                logger.warning("Cannot write the prediction log %s: %s", self._path, error)
            self._failing = True

    def _append(self, lines: bytearray) -> None:
        size = self._path.stat().st_size if self._path.exists() else 0
        if size and size + len(lines) > self._file_bytes:
            for target, source in pairwise(_rotation(self._path)):
                if source.exists():
                    source.replace(target)
            size = 0
        try:
            with _open(self._path) as file:
                file.write(lines)
        except OSError:
            os.truncate(self._path, size)  # half a line would make the whole file unreadable
            raise


def _rotation(path: Path) -> list[Path]:
    """Return a log's files from the oldest to the current: seen.4.jsonl, ..., seen.jsonl."""
    older = [path.with_name(f"{path.stem}.{n}{path.suffix}") for n in range(OLDER_FILES, 0, -1)]
    return [*older, path]


def _is_log(path: Path) -> bool:
    """Whether a file is empty or starts with a line of a prediction log."""
    with path.open("rb") as file:
        first = file.readline(FILE_BYTES)
    return not first or bool(re.match(rb'\{.*"textmill:+time":', first))


def _open(path: Path) -> BinaryIO:
    return open(path, "ab", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY))


def _cell(value: object) -> object:
    """Return a value as it is logged. As text, 1.234 would be misread under a decimal comma."""
    return value if type(value) is float and math.isfinite(value) else as_text(value)


def _lines(loaded: LoadedModel, rows: Sequence[Any], answers: "list[Answer]") -> Iterator[bytes]:
    names, prefix = loaded.model.inputs.names, loaded.model.inputs.log_prefix
    shared = {
        f"{prefix}time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        f"{prefix}model": loaded.version.name,
        f"{prefix}version": loaded.version.number,
    }
    for row, answer in zip(rows, answers, strict=True):
        cells = row if isinstance(row, Mapping) else {names[0]: row}
        record = {name: _cell(cells.get(match_column(name, cells))) for name in names} | shared
        record |= {prefix + key: answer[key] for key in answer if key != "explanation"}
        yield orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

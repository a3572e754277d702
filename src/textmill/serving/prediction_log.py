"""Writes the log of inputs and answers, as JSON Lines that `drift` and `feedback` can read."""

import hashlib
import logging
import os
import random
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import orjson
from filelock import FileLock
from prometheus_client import Counter

from textmill.config.limits import LOG_DAYS, LOG_MEBIBYTES
from textmill.data.column_names import match_column
from textmill.errors import InputError
from textmill.feedback.log_files import (
    OWNER_ONLY,
    LogFile,
    file_numbers,
    older_file,
    open_private,
)
from textmill.feedback.records import json_cell
from textmill.serving.job_tags import JobTags
from textmill.serving.watcher import LoadedModel

if TYPE_CHECKING:
    from textmill.models.model import Answer

logger = logging.getLogger(__name__)

WRITE_SECONDS = 0.2
_FILES = 100  # in a log that has reached its size
_MAX_BUFFER_BYTES = 64 * 1024**2  # past this, rows are dropped so that requests go on
_READ_BYTES = 512 * 1024  # each read of the log takes the GIL from the event loop
_DAY_SECONDS = 24 * 60 * 60


@dataclass(frozen=True)
class LogSettings:
    """Where a prediction log is, how much of it is kept, and how many answers are marked."""

    path: Path
    days: float = LOG_DAYS
    max_bytes: int = LOG_MEBIBYTES * 1024**2
    check_share: float = 0.0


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
            for file in (older_file(each, number) for number in [0, *file_numbers(each)]):
                if file.exists() and not _is_log(file):
                    raise InputError(
                        f"--prediction-log would write over {file}, which is not a prediction "
                        "log. Choose another name."
                    )
            each.parent.mkdir(parents=True, exist_ok=True)
            open_private(each, "ab").close()
            each.chmod(OWNER_ONLY)
        except OSError as error:
            raise InputError(f"Cannot write --prediction-log {each}: {error.strerror}.") from None
    return paths


class PredictionLog:
    """A buffered, rotating log file that threads and worker processes can share."""

    def __init__(self, settings: LogSettings, job: JobTags, unlogged: Counter) -> None:
        self.path = path = settings.path
        self._settings = settings
        self._job = job
        self._unlogged = unlogged
        self._file_lock = FileLock(
            path.with_name(f".{path.name}.lock"), mode=OWNER_ONLY, poll_interval=0.002
        )
        self._buffer_lock, self._flush_lock = threading.Lock(), threading.Lock()
        self._buffer = bytearray()
        self._failing = False

    def add(
        self,
        loaded: LoadedModel,
        rows: Sequence[Any],
        answers: "list[Answer]",
    ) -> None:
        """Log the answers. Each first gets an id unless it has one, and perhaps a check mark."""
        share = self._settings.check_share
        for answer in answers:
            id = answer.pop("id") if "id" in answer else f"p-{random.getrandbits(80):020x}"
            if share and _draw(id) < share:
                answer["check"] = True
            answer["id"] = id  # the index expects these two at the end of the line
        lines = b"".join(_lines(loaded, rows, answers, self._job.slices))
        with self._buffer_lock:
            if len(self._buffer) > _MAX_BUFFER_BYTES:
                self._unlogged.inc(len(rows))
            else:
                self._buffer += lines

    def keep_writing(self) -> None:
        while True:
            time.sleep(WRITE_SECONDS)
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
                lines.clear()  # they are logged, even if the index cannot be written
                with self.path.open("rb", _READ_BYTES) as stream:
                    LogFile(self.path, stream, self._job.name).update_index()
            self._failing = False
        except OSError as error:
            self._unlogged.inc(lines.count(b"\n"))
            if not self._failing:
                logger.warning("Cannot write the prediction log %s: %s", self.path, error)
            self._failing = True

    def _append(self, lines: bytearray) -> None:
        size = _drop_half_line(self.path)
        if size and size + len(lines) > self._settings.max_bytes / _FILES:
            self._rotate()
            size = 0
        try:
            with open_private(self.path, "ab") as file:
                file.write(lines)
        except OSError:
            os.truncate(self.path, size)
            raise

    def _rotate(self) -> None:
        """Start a new file, and delete the older ones that are past the log's age or size."""
        settings, kept = self._settings, []
        room = settings.max_bytes * (1 - 1 / _FILES)
        for number in [0, *file_numbers(self.path)]:
            file = older_file(self.path, number)
            status = file.stat()
            room -= status.st_size
            days = (time.time() - status.st_mtime) / _DAY_SECONDS
            if number == 0 or (days < settings.days and room >= 0):
                kept.append(number)
                continue
            if days < settings.days:
                logger.warning("The prediction log is full, so ids last only %.1f days.", days)
            with file.open("rb") as stream:
                LogFile(self.path, stream, self._job.name).delete_index()
            file.unlink()
        for number in reversed(kept):
            older_file(self.path, number).replace(older_file(self.path, number + 1))


def input_cells(row: Any, names: Sequence[str], slices: Sequence[str]) -> dict[str, str | float]:
    """What is kept of a text or a row: the columns that the model reads, and the job's slices."""
    if type(row) is str or not isinstance(row, Mapping):  # the first test is much quicker
        cells: dict[str, str | float] = dict.fromkeys(names, "")
        cells[names[0]] = json_cell(row)
        return cells
    kept = [*names, *(name for name in slices if match_column(name, row))]
    return {name: json_cell(row.get(match_column(name, row))) for name in kept}


def _draw(id: object) -> float:
    """A random number from 0 to 1. It follows from the id, so that a retry gets the same mark."""
    return int.from_bytes(hashlib.blake2b(str(id).encode(), digest_size=6).digest()) / 2**48


def _drop_half_line(path: Path) -> int:
    """Cut off a line that a kill or a full disk left unfinished, and return the file's size.

    Half a line would make the whole file unreadable.
    """
    with open_private(path, "rb+") as file:
        if not (size := file.seek(0, os.SEEK_END)):
            return 0
        file.seek(size - 1)
        if file.read(1) == b"\n":
            return size
        file.seek(0)
        return file.truncate(file.read().rfind(b"\n") + 1)


def _is_log(path: Path) -> bool:
    """Whether a file is empty or starts with a line of a prediction log."""
    with path.open("rb") as file:
        first = file.readline(_MAX_BUFFER_BYTES)
    return not first or bool(re.match(rb'\{.*"textmill:+time":', first))


@lru_cache(1)  # a busy server logs many requests in each millisecond
def _timestamp(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")


def _lines(
    loaded: LoadedModel, rows: Sequence[Any], answers: "list[Answer]", slices: Sequence[str]
) -> Iterator[bytes]:
    inputs = loaded.model.inputs
    names, prefix = inputs.names, inputs.log_prefix
    slices = slices and [name for name in slices if not name.startswith(prefix)]
    shared: dict[str, object] = {
        f"{prefix}time": _timestamp(time.time_ns() // 1_000_000),
        f"{prefix}model": loaded.version.name,
        f"{prefix}version": loaded.version.number,
    }
    if len(inputs.text) > 1:  # otherwise the text is the first column
        shared[f"{prefix}text_columns"] = inputs.text
    for row, answer in zip(rows, answers, strict=True):
        record = input_cells(row, names, slices) | shared
        for key, value in answer.items():
            if key != "explanation":
                record[prefix + key] = value
        record[f"{prefix}id"] = str(answer["id"]).strip()
        yield orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

"""The files of a prediction log, and the index that finds an id in each.

A log is `seen.jsonl` and its older files `seen.1.jsonl`, `seen.2.jsonl` and so on. The indexes lie
in a hidden folder beside them. They hold no text, and are rebuilt if they are deleted.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from zlib import crc32

import numpy as np
import orjson

from textmill.arrays import Array

OWNER_ONLY = 0o600
# An index has an entry for each line: the hash of its id, its offset in the file and, if it is
# marked for checking, its day. Scanning 12 bytes a line is quick, and costs the server far less
# than keeping a tree sorted.
_ENTRY = np.dtype([("hash", "<u4"), ("offset", "<u4"), ("marked_day", "<u4")])
# A line ends with its check mark, if any, and its id. So most lines need not be parsed.
_BEFORE_ID = b':id":"'
_AFTER_ID = b'"}\n'
_MARKED = re.compile(rb':check":true,"textmill:*\Z')
_MARK_BYTES = 64


def older_file(log: Path, number: int) -> Path:
    """The log's file with this number. The current file is number 0."""
    return log.with_name(f"{log.stem}.{number}{log.suffix}") if number else log


def file_numbers(log: Path) -> list[int]:
    """The numbers of the log's older files, from the newest to the oldest."""
    name = re.compile(rf"{re.escape(log.stem)}\.([1-9][0-9]{{0,3}}){re.escape(log.suffix)}")
    matches = (name.fullmatch(each.name) for each in log.parent.glob("*"))
    return sorted(int(match[1]) for match in matches if match)


@contextmanager
def open_files(log: Path, model: str, mode: str = "rb") -> Iterator[list["LogFile"]]:
    """A log's files, from the oldest to the newest. Those with no line are left out."""
    with ExitStack() as stack:
        files = []
        # Rotation moves files to higher numbers, so in this order none is missed meanwhile.
        for number in range(max(file_numbers(log), default=0) + 2):
            with suppress(FileNotFoundError):
                stream = stack.enter_context(older_file(log, number).open(mode))
                files.append(LogFile(log, stream, model))
        yield list({file.key: file for file in reversed(files) if file.key}.values())


def open_private(path: Path, mode: str) -> IO[bytes]:
    """Open a file, which only its owner can read if it has to be created."""
    return open(
        path, mode, opener=lambda name, flags: os.open(name, flags | os.O_CREAT, OWNER_ONLY)
    )


def parse_line(line: bytes) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """A line's input cells, and its other fields without their prefix. None if it is damaged."""
    with suppress(ValueError, TypeError, AttributeError, StopIteration):
        record = orjson.loads(line)
        names = list(record)
        prefix = next(n for n in reversed(names) if n.endswith(":version")).removesuffix("version")
        first = names.index(f"{prefix}time")
        fields = {name.removeprefix(prefix): record[name] for name in names[first:]}
        return {name: record[name] for name in names[:first]}, fields
    return None


class LogFile:
    """One open file of a model's log, with its index."""

    def __init__(self, log: Path, stream: IO[bytes], model: str) -> None:
        self.stream = stream
        self._model = model
        # A file's name changes as the log rotates, but its first line does not.
        first = next(filter(None, map(parse_line, stream)), None)
        identity = first and repr((model, first[1]["time"], first[1].get("id")))
        self.key = hashlib.sha256(identity.encode()).hexdigest()[:16] if identity else ""
        self._index_path = log.with_name(f".{log.name}.index") / self.key

    def find(self, ids: Collection[str]) -> Iterator[tuple[int, bytes]]:
        """The offset and bytes of each line with one of the ids. Hash collisions may add others."""
        hashes = np.array([crc32(orjson.dumps(id)[1:-1]) for id in ids], np.uint32)
        column = self._index["hash"]
        # `isin` would first copy the column, which takes longer than comparing it with one id.
        matches = column == hashes[0] if len(hashes) == 1 else np.isin(column, hashes)
        for offset in self._index["offset"][np.flatnonzero(matches)].tolist():
            self.stream.seek(offset)
            yield offset, self.stream.readline()

    def marks(self) -> dict[date, int]:
        """How many ids were marked for checking on each day."""
        marked = self._index[np.flatnonzero(self._index["marked_day"])]
        first = np.unique(marked["hash"], return_index=True)[1]
        days, counts = np.unique(marked["marked_day"][first], return_counts=True)
        return dict(zip(map(date.fromordinal, days.tolist()), counts.tolist(), strict=True))

    def update_index(self) -> None:
        """Add the lines that the index lacks.

        This needs no lock, since any two processes would write the same bytes at the same offsets.
        """
        self._index_path.parent.mkdir(0o700, exist_ok=True)
        with open_private(self._index_path, "rb+") as index:
            known = index.seek(0, os.SEEK_END) // _ENTRY.itemsize
            if known:
                index.seek((known - 1) * _ENTRY.itemsize)
                hash, offset, _ = np.frombuffer(index.read(_ENTRY.itemsize), _ENTRY)[0].tolist()
                self.stream.seek(offset)
                if next(self._entries(), ())[:2] != (hash, offset):  # someone edited the file
                    self.delete_index()  # shortening it would crash a process that has mapped it
                    return self.update_index()
            else:
                self.stream.seek(0)
            index.seek(known * _ENTRY.itemsize)
            index.write(np.fromiter(self._entries(), _ENTRY).tobytes())

    def delete_index(self) -> None:
        if self.key:
            self._index_path.unlink(missing_ok=True)

    @cached_property
    def _index(self) -> Array:
        self.update_index()
        entries = self._index_path.stat().st_size // _ENTRY.itemsize
        return (
            np.memmap(self._index_path, _ENTRY, "r", shape=entries)
            if entries
            else np.empty(0, _ENTRY)
        )

    def _entries(self) -> Iterator[tuple[int, int, int]]:
        """The index's entries for the lines from the stream's position on."""
        offset = self.stream.tell()
        for line in self.stream:
            if not line.endswith(b"\n"):  # it is still being written
                return
            start = line.rfind(_BEFORE_ID)
            marked = _MARKED.search(line, start - _MARK_BYTES, start)
            id = line[start + len(_BEFORE_ID) : -len(_AFTER_ID)]
            yield crc32(id), offset, self._day(line) if marked else 0
            offset += len(line)

    def _day(self, line: bytes) -> int:
        _, fields = parse_line(line) or ({}, {})
        is_mine = fields.get("model") == self._model
        return datetime.fromisoformat(fields["time"]).toordinal() if is_mine else 0

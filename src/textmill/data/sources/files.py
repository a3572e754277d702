"""An open input file, unpacked if it is gzipped."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, cast

import numpy as np

from textmill.config import limits
from textmill.data.sources.context import Reading
from textmill.errors import InputError

BLOCK_BYTES = 1 << 20
_STRAY_BYTE = "\udcff"  # stands for a byte that is not UTF-8
_DAMAGED_WORD = re.compile(rf"{_STRAY_BYTE}([^\W\d]|{_STRAY_BYTE})|[^\W\d]{_STRAY_BYTE}")


@dataclass(frozen=True)
class File:
    """An open file, from which the unpacked bytes can be read once."""

    name: str  # holds no password, so it can be shown
    suffix: str  # in lower case, without `.gz`
    stream: io.BufferedReader
    reading: Reading

    def first_bytes(self) -> bytes:
        """The first few thousand bytes, which stay unread."""
        return self.stream.peek(4096)[:4096]

    def first_lines(self) -> list[str]:
        """The lines that are not blank among the first bytes, which stay unread."""
        start = self.first_bytes().decode(self._codec(), "replace")
        return [line for line in re.split("[\r\n]+", start) if line.strip()]

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[IO[str]]:
        """The decoded text, with its line endings as they are."""
        text = io.TextIOWrapper(self.stream, self._codec(), errors, newline="")
        try:
            if text.encoding == "utf-8-sig" and b"\0" in self.first_bytes()[:2]:
                raise UnicodeError("it starts like UTF-16 with no byte-order mark")
            yield text
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {self.reading.options.encoding} text ({error}). Save it as "
                "UTF-8, or name its encoding with --encoding, such as cp1252 or latin-1.",
                summary="A file is not in the expected encoding.",
            ) from None
        finally:
            if not self.stream.closed:
                text.detach()  # whoever opened the stream closes it

    def lines(self) -> Iterator[str]:
        """The decoded lines, each with its line ending."""
        return chain.from_iterable(self._blocks_of_lines())

    def _blocks_of_lines(self) -> Iterator[list[str]]:
        longest = limits.MAX_LINE_CHARACTERS
        # Unlike `replace`, this handler's mark cannot be in a valid file.
        codecs.register_error(
            "textmill", lambda error: (_STRAY_BYTE, cast(UnicodeDecodeError, error).end)
        )
        with self.text("textmill" if self._codec() == "utf-8-sig" else "strict") as text:
            while block := text.read(1 << 15):
                rest_of_line = text.readline(longest)
                if len(rest_of_line) == longest:
                    raise InputError(
                        f"{self.name} has a line of over {longest:,} characters, the limit."
                    )
                block += rest_of_line
                if _STRAY_BYTE in block:
                    block = self._without_stray_bytes(block)
                yield io.StringIO(block, newline="").readlines()

    def _without_stray_bytes(self, block: str) -> str:
        """The text with U+FFFD for a lone symbol that is not UTF-8. A damaged word is an error."""
        if damaged := _DAMAGED_WORD.search(block):
            around = block[max(damaged.start() - 20, 0) : damaged.end() + 20]
            raise UnicodeError(f"see {around.replace(_STRAY_BYTE, '?')!r}")
        self.reading.note(
            "Some symbols, such as currency signs, are not UTF-8 and were read as \ufffd. To keep "
            "them, name the encoding with --encoding, such as cp1252 or latin-1."
        )
        return block.replace(_STRAY_BYTE, "\ufffd")

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The bytes as a file on disk, for the formats that are read from their end."""
        if isinstance(getattr(self.stream, "raw", None), io.FileIO) and self.stream.seekable():
            yield self.stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy

    def _codec(self) -> str:
        encoding = self.reading.options.encoding
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f"--encoding {encoding!r} is not a text encoding.") from None
        if codecs.lookup(encoding).name != "utf-8":
            return encoding
        # Excel's "Unicode text" says what it is with a byte-order mark.
        is_utf16 = self.first_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return "utf-16" if is_utf16 else "utf-8-sig"


def suffix_of(path: str) -> str:
    """The suffix that tells a file's format: `.csv` for `Tickets.CSV.gz`."""
    return PurePosixPath(path.lower().removesuffix(".gz")).suffix


def unpacked(raw: IO[bytes], name: str, path: str, reading: Reading) -> File:
    """The file that `raw` holds. Its bytes are counted against the limit before any is kept."""
    stream = raw if isinstance(raw, io.BufferedReader) else _buffered(raw)
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = _buffered(gzip.GzipFile(fileobj=stream, mode="rb"))
    if reading.limit and raw.seekable():
        while block := stream.read(BLOCK_BYTES):
            ending = ord("\n" if b"\n" in block else "\r")
            lines = np.count_nonzero(np.frombuffer(block, np.uint8) == ending)
            reading.limit.count(name, len(block), int(lines))
        stream.seek(0)
    return File(name, suffix_of(path), stream, reading)


def _buffered(stream: object) -> io.BufferedReader:
    return io.BufferedReader(cast(io.RawIOBase, stream), 1 << 16)


@contextmanager
def explaining_errors(name: str) -> Iterator[None]:
    """Turn a failure to read or unpack the file `name` into a message for the user."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is cut short or damaged ({error}). Export it again.",
            summary="A file is cut short or damaged.",
        ) from None
    except OSError as error:
        raise InputError(f"{name} could not be read: {error.strerror or error}.") from None

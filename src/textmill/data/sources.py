"""Where the bytes come from: a path, a glob, a URL or standard input, gzipped or not."""

import codecs
import glob
import gzip
import io
import re
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from textmill.config import limits
from textmill.errors import InputError, UnavailableError
from textmill.system.environment import expand_variables, without_secrets

MAX_LINE_CHARACTERS = 16 * limits.MAX_TEXT_CHARACTERS
SETTLE_SECONDS = 2.0
SETTLE_PATIENCE_SECONDS = 10.0
_PASSING_STATUSES = {408, 425, 429}


class Allowance:
    """The bytes that a table may still take, once unpacked."""

    def __init__(self) -> None:
        self.left = limits.MAX_TRAINING_BYTES

    def spend(self, size: int, name: str) -> None:
        self.left -= size
        if self.left < 0:
            raise InputError(
                f"With {name}, the data is over the limit of {limits.MAX_TRAINING_BYTES:,} bytes "
                "once unpacked. Use a sample of its rows, or leave out columns that are not needed."
            )


@dataclass(frozen=True)
class File:
    """An open file, unpacked. Its name is safe to show; its suffix leaves out `.gz`."""

    name: str
    suffix: str
    stream: io.BufferedReader
    allowance: Allowance | None

    def lines(self, encoding: str) -> Iterator[str]:
        """The decoded lines, each with its line ending."""
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            text = io.TextIOWrapper(self.stream, codec, newline="")
        except LookupError:
            raise InputError(f"--encoding {encoding!r} is not a known text encoding.") from None
        try:
            while line := text.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self.name} has a line of over {MAX_LINE_CHARACTERS:,} characters, "
                        "which is the limit."
                    )
                yield line
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {encoding} text ({error}). Save it as UTF-8, or name its "
                "encoding with --encoding, such as cp1252 or utf-16."
            ) from None
        finally:
            if not self.stream.closed:
                text.detach()  # the stream is its opener's to close

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The bytes as a real file, for the formats that are read from their end."""
        if self.stream.seekable() and not isinstance(self.stream.raw, gzip.GzipFile):
            yield self.stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy


def conceal(message: str, source: str) -> str:
    """A message with nothing in it that the source took from the environment, nor any password."""
    variables = re.findall(r"\$\{\w+\}", source)
    values = {expand_variables(variable): variable for variable in variables}
    if secrets := sorted(filter(None, values), key=len, reverse=True):
        message = re.sub("|".join(map(re.escape, secrets)), lambda found: values[found[0]], message)
    return without_secrets(message)


def locate(source: str) -> list[str | Path]:
    """The files that a source names, in order. A URL or `-` stays a string."""
    address = expand_variables(source)
    if address == "-" or re.match("https?://", address, re.IGNORECASE):
        return [address]
    shown = without_secrets(source)
    if "://" in address:
        raise InputError(
            f"{shown} is neither a file nor an http(s) URL. A database needs a `query` as well."
        )
    path = Path(address).expanduser()
    if path.is_dir():
        raise InputError(f"{shown} is a folder. Name its files, as in '{Path(shown) / '*.csv'}'.")
    if path.exists():
        return [path]
    found = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207 (may be absolute)
    # Excel keeps a lock file, ~$NAME, beside an open workbook.
    if files := [file for file in found if file.is_file() and not file.name.startswith("~$")]:
        return [*files]
    raise InputError(f"No file was found at {shown}.")


@contextmanager
def open_file(place: str | Path, source: str, allowance: Allowance | None) -> Iterator[File]:
    """Open one of the places that `locate` gave. Faults while it is read become messages too."""
    is_url = isinstance(place, str) and place != "-"
    name = without_secrets(source) if is_url else conceal(str(place), source)
    path = PurePosixPath(re.split("[?#]", str(place))[0] if is_url else place)
    suffix = PurePosixPath(path.name.lower().removesuffix(".gz")).suffix
    try:
        with ExitStack() as stack:
            stream: IO[bytes]
            if isinstance(place, Path):
                stream = stack.enter_context(place.open("rb"))
            elif is_url:
                stream = stack.enter_context(tempfile.TemporaryFile())
                _download(place, stream, source, limited=allowance is not None)
            else:
                name, stream = "standard input", sys.stdin.buffer
            yield File(name, suffix, _unpacked(stream, name, allowance), allowance)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is cut short or damaged ({error}). Export it again.") from None
    except OSError as error:
        raise InputError(f"{name} could not be read: {error.strerror or error}.") from None


def _unpacked(raw: IO[bytes], name: str, allowance: Allowance | None) -> io.BufferedReader:
    stream = cast(io.BufferedReader, raw)
    if not hasattr(stream, "peek"):  # standard input, replaced by a caller
        stream = io.BufferedReader(cast(io.RawIOBase, raw))
    unzipped = (
        gzip.GzipFile(fileobj=stream, mode="rb") if stream.peek(2)[:2] == b"\x1f\x8b" else None
    )
    if allowance and stream.seekable():
        # Seeking in gzip unpacks and discards, so a bomb is found without being held.
        size = unzipped.seek(allowance.left + 1) if unzipped else stream.seek(0, io.SEEK_END)
        allowance.spend(size, name)
        (unzipped or stream).seek(0)
    return io.BufferedReader(cast(io.RawIOBase, unzipped), 1 << 20) if unzipped else stream


def _download(url: str, target: IO[bytes], source: str, *, limited: bool) -> None:
    import httpx

    name = without_secrets(source)
    allowance = Allowance()
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response:
            if not response.is_success:
                passing = response.is_server_error or response.status_code in _PASSING_STATUSES
                fault = UnavailableError if passing else InputError
                raise fault(f"{name} answered {response.status_code} {response.reason_phrase}.")
            for block in response.iter_bytes():
                if limited:
                    allowance.spend(len(block), name)
                target.write(block)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
        raise InputError(f"{name} is not a usable URL ({type(error).__name__}).") from None
    except httpx.HTTPError as error:
        reason = conceal(str(error), source) or type(error).__name__
        raise UnavailableError(f"{name} could not be fetched: {reason}") from None
    target.seek(0)


@contextmanager
def settled(source: str) -> Iterator[None]:
    """Wait until the source's files are no longer being written, and see that they stay so."""
    busy = UnavailableError(f"{without_secrets(source)} is still being written. Try again later.")
    deadline = time.monotonic() + SETTLE_PATIENCE_SECONDS
    state = _sizes_and_times(source)
    while (age := time.time() - max((at for *_, at in state), default=0)) < SETTLE_SECONDS:
        time.sleep(SETTLE_SECONDS - max(age, 0))  # another machine's clock may be ahead
        before, state = state, _sizes_and_times(source)
        if state == before:
            break
        if time.monotonic() > deadline:
            raise busy
    try:
        yield
    except InputError:  # half a file looks like a bad file
        if _sizes_and_times(source) == state:
            raise
    if _sizes_and_times(source) != state:
        raise busy


def _sizes_and_times(source: str) -> list[tuple[Path, int, float]]:
    files = [place for place in locate(source) if isinstance(place, Path) and place.is_file()]
    return [(file, (status := file.stat()).st_size, status.st_mtime) for file in files]

"""Finding and opening a source: a path, a glob, a folder, a URL or standard input."""

import glob
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from textmill.data.sources.context import Reading, SizeLimit
from textmill.data.sources.files import File, explaining_errors, unpacked
from textmill.data.sources.folders import is_hidden, visible_files
from textmill.errors import InputError, UnavailableError
from textmill.system.environment import expand_variables, without_secrets

SETTLE_SECONDS = 2.0  # a file must stay unchanged for this long before training reads it
SETTLE_PATIENCE_SECONDS = 10.0
_TEMPORARY_STATUSES = {408, 425, 429}


class Location(NamedTuple):
    """A file or folder (a Path), or a URL or `-` (a string)."""

    address: str | Path
    member: str = ""  # the `train.csv` of `data.zip/train.csv`


def conceal(message: str, source: str) -> str:
    """The message without passwords, and without the values of the source's `${VARIABLES}`."""
    variables = re.findall(r"\$\{\w+\}", source)
    values = {expand_variables(variable): variable for variable in variables}
    if secrets := sorted(filter(None, values), key=len, reverse=True):
        message = re.sub("|".join(map(re.escape, secrets)), lambda found: values[found[0]], message)
    return without_secrets(message)


def find_locations(source: str) -> list[Location]:
    """The locations that a source names, in the order in which they are read."""
    address = expand_variables(source)
    if address == "-" or re.match("https?://", address, re.IGNORECASE):
        return [Location(address)]
    shown = without_secrets(source)
    if "://" in address:
        raise InputError(
            f"{shown} is neither a file nor an http(s) URL. A database needs a `query` as well."
        )
    path = Path(address).expanduser()
    if path.exists():
        return [Location(path)]
    for archive in path.parents:
        if archive.suffix.lower() == ".zip" and archive.is_file():
            return [Location(archive, path.relative_to(archive).as_posix())]
    found = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207 (may be absolute)
    if files := [Location(file) for file in found if file.is_file() and not is_hidden(file.name)]:
        return files
    raise InputError(f"No file was found at {shown}.", summary="The data file was not found.")


def locate(source: str) -> list[str | Path]:
    """Every file that a source names, a folder's files included. A URL or `-` stays a string."""
    files: list[str | Path] = []
    for address, _ in find_locations(source):
        is_folder = isinstance(address, Path) and address.is_dir()
        files += visible_files(Path(address)) if is_folder else [address]
    return files


@contextmanager
def open_file(address: str | Path, source: str, reading: Reading) -> Iterator[File]:
    """Open a file, a URL or standard input. `source` is what the user wrote to name it."""
    path, name = str(address), conceal(str(address), source)
    if address == "-":
        name = "standard input"
    elif isinstance(address, str):
        path, name = re.split("[?#]", address)[0], without_secrets(source)
    with explaining_errors(name), ExitStack() as stack:
        stream: IO[bytes]
        if isinstance(address, Path):
            stream = stack.enter_context(address.open("rb"))
        elif address == "-":
            stream = sys.stdin.buffer
        else:
            stream = stack.enter_context(tempfile.TemporaryFile())
            _download(address, stream, source, SizeLimit() if reading.limit else None)
        yield unpacked(stream, name, path, reading)


def _download(url: str, target: IO[bytes], source: str, limit: SizeLimit | None) -> None:
    import httpx  # slow to import, and most sources are files

    name = without_secrets(source)
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response:
            if not response.is_success:
                temporary = response.is_server_error or response.status_code in _TEMPORARY_STATUSES
                kind = UnavailableError if temporary else InputError
                raise kind(f"{name} answered {response.status_code} {response.reason_phrase}.")
            for block in response.iter_bytes():
                if limit:
                    limit.count(name, len(block))
                target.write(block)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
        raise InputError(f"{name} is not a usable URL ({type(error).__name__}).") from None
    except httpx.HTTPError as error:
        reason = conceal(str(error), source) or type(error).__name__
        raise UnavailableError(f"{name} could not be fetched: {reason}") from None
    target.seek(0)


@contextmanager
def settled(source: str) -> Iterator[None]:
    """Wait until the source's files stop changing, and fail if they change during the block."""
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
    except InputError:  # a half-written file looks like a damaged one
        if _sizes_and_times(source) == state:
            raise
    if _sizes_and_times(source) != state:
        raise busy


def _sizes_and_times(source: str) -> list[tuple[Path, int, float]]:
    files = [file for file in locate(source) if isinstance(file, Path) and file.is_file()]
    return [(file, (status := file.stat()).st_size, status.st_mtime) for file in files]

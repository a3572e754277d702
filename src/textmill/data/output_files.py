"""Output files: never written over an input, and replaced whole or not at all."""

import os
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import unquote

from textmill.data.sources import locate
from textmill.errors import InputError, TextmillError, describe_os_error
from textmill.system.environment import expand_variables, find_resource

if TYPE_CHECKING:
    from textmill.config.job import Job

_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]

# A file or a folder, or the descriptor of an open file.
Location = Path | int


def source_files(source: str) -> list[Location]:
    """The local files behind a source: a path, a glob, a SQLite URL, or `-` for standard input."""
    with suppress(InputError, OSError):  # the reader reports a source that it cannot find
        address = expand_variables(source)
        if address == "-":
            return [sys.stdin.fileno()]
        if address.startswith("sqlite"):
            name = address.partition(":///")[2].partition("?")[0].removeprefix("file:")
            if name:
                return [*sqlite_files(Path(name)), *sqlite_files(Path(unquote(name)))]
        return [place for place in locate(source) if isinstance(place, Path)]
    return []


def sqlite_files(database: Path) -> list[Path]:
    """A SQLite database, and the files beside it that hold its latest changes."""
    return [Path(f"{database.resolve()}{ending}") for ending in ("", "-wal", "-shm", "-journal")]


def job_files(job: "Job", source: str) -> list[Location]:
    """Every local file that a job reads. `source` is the job file or data file that it is from."""
    sources = [source, job.data, *job.test, *job.unlabelled, *filter(None, [job.classes])]
    if job.drift.data:
        sources.append(str(Path(source).parent / Path(job.drift.data).expanduser()))
    files = [file for each in sources for file in source_files(each)]
    if job.encoder:
        files.append(Path(job.encoder).expanduser())
    for setting in _strings([job.validation.suites, job.search, job.variants]):
        for name in (setting, setting.partition(":")[2]):  # as in `stop_words:mine.txt`
            with suppress(InputError, OSError):
                files.append(find_resource(name))
    return files


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def check_output(output: Location, inputs: Iterable[Location]) -> None:
    """Refuse an output that has no folder, or is an input or a file in one, by any name or link."""
    if isinstance(output, Path):
        _check_folder(output)
    if not os.path.isfile(output):  # noqa: PTH113 (it may be a descriptor)
        return
    for each in inputs:
        if _holds(each, output):
            subject = f"The output {output}" if isinstance(output, Path) else "Standard output"
            name = each if isinstance(each, Path) else "standard input"
            raise InputError(
                f"{subject} would overwrite an input of this command ({name}). "
                "Write to another file.",
                summary="The output is one of the inputs.",
            )


def _check_folder(output: Path) -> None:
    if not os.path.isdir(output.parent):  # noqa: PTH112 (never raises)
        raise InputError(
            f"The output {output} cannot be written, because there is no folder {output.parent}. "
            "Create it first.",
            summary="The output's folder does not exist.",
        )


def _holds(location: Location, file: Location) -> bool:
    if isinstance(location, int) or not os.path.isdir(location):  # noqa: PTH112 (never raises)
        return _same(location, file)
    if isinstance(file, Path) and any(_same(location, up) for up in file.resolve().parents):
        return True
    hard_linked = os.stat(file).st_nlink > 1  # noqa: PTH116
    return hard_linked and any(_same(inner, file) for inner in location.rglob("*"))


def _same(one: Location, other: Location) -> bool:
    try:
        return os.path.samefile(one, other)  # noqa: PTH121
    except OSError:
        return False


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace `path` when the block ends without an error.

    The file keeps its permissions, and a symbolic link to it stays a link.
    """
    _check_folder(path)
    if path.is_dir():
        raise InputError(f"The output {path} is a folder.")
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
        with path.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    part = target.with_name(f".textmill-{secrets.token_hex(8)}.part")
    with exit_on_signals(), _always_removed(part):
        try:
            part.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        except OSError as error:
            raise InputError(f"The output {path} cannot be written: {error.strerror}.") from None
        try:
            with part.open("wb") as stream:
                yield stream
            if target.exists():
                _copy_permissions(target, part)
            part.replace(target)
        except OSError as error:
            raise TextmillError(
                f"The output {path} was not written: {describe_os_error(error)}"
            ) from None


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    with suppress(OSError, AttributeError):  # only root may set the owner, and Windows has none
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    written = new.stat()
    shutil.copystat(old, new)  # unlike copymode, this includes access control lists
    os.utime(new, ns=(written.st_atime_ns, written.st_mtime_ns))


@contextmanager
def _always_removed(part: Path) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError):
            part.unlink()


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """In the block, SIGTERM and SIGHUP raise `SystemExit`, so that clean-up code runs."""
    # By default these signals skip all clean-up. A handler that is set, such as Prefect's, stays.
    unhandled = [each for each in _STOP_SIGNALS if signal.getsignal(each) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():  # only it may set handlers
        unhandled = []
    for each in unhandled:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in unhandled:
            signal.signal(each, signal.SIG_DFL)

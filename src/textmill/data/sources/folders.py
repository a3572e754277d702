"""Folders and zip archives: which of their files are the data."""

import fnmatch
import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from textmill.data.sources.context import Reading
from textmill.data.sources.files import File, explaining_errors, suffix_of, unpacked
from textmill.errors import InputError

_SYSTEM_FILES = {"__macosx", "thumbs.db", "desktop.ini"}
_DOCUMENTATION = re.compile(r"(read_?me|licen[cs]e|changelog|citation)(\.\w+)?", re.IGNORECASE)
_SPLIT_NAME = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(?:ing|id|idation|set)?(?![a-z])")


@dataclass(frozen=True)
class Folder:
    """The visible files of a folder or a zip archive."""

    name: str
    paths: list[str]  # relative, with forward slashes
    open_bytes: Callable[[str], IO[bytes]]
    reading: Reading

    @contextmanager
    def open(self, path: str) -> Iterator[File]:
        """Open one of `paths`."""
        name = f"{self.name}/{path}"
        with explaining_errors(name), self.open_bytes(path) as raw:
            yield unpacked(raw, name, path, self.reading)

    def subfolders(self) -> dict[str, str]:
        """Each file's first subfolder below the folder that all the files share, or ""."""
        parts = [PurePosixPath(path).parts for path in self.paths]
        parents = [posixpath.dirname(path) for path in self.paths]
        depth = len(PurePosixPath(posixpath.commonpath(parents or [""])).parts)
        return {
            path: each[depth] if len(each) > depth + 1 else ""
            for path, each in zip(self.paths, parts, strict=True)
        }

    def without_documentation(self) -> "Folder":
        """The folder without its README, LICENSE and such. In a subfolder, these may be data."""
        paths = [
            path
            for path, subfolder in self.subfolders().items()
            if subfolder or not _DOCUMENTATION.fullmatch(PurePosixPath(path).name)
        ]
        if len(paths) == len(self.paths):
            return self
        return replace(self, paths=paths).without_documentation()

    def require_one_table(self, paths: list[str]) -> None:
        """Refuse files whose names show that they are not parts of the same table."""
        if len({tuple(_SPLIT_NAME.findall(path.lower())) for path in paths}) > 1:
            raise self.ambiguous("seems to hold training and test data", paths)
        if len(set(map(suffix_of, paths))) > 1:
            raise self.ambiguous("holds files of several formats", paths)

    def ambiguous(self, problem: str, names: list[str]) -> InputError:
        """The error that asks the user to choose among these files or subfolders."""
        example = next((name for name in names if "train" in name.lower()), names[0])
        return InputError(
            f"{self.name} {problem}: {names[:10]}. Name the part to read, as in "
            f"'{self.name}/{example}', or several files with a pattern such as *.csv.",
            summary="It is unclear which files of a folder or zip archive are the data.",
        )


def is_hidden(name: str) -> bool:
    """Whether a file belongs to the system, or is the lock of a workbook that is open in Excel."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES


def visible_files(folder: Path) -> list[Path]:
    """The files in a folder and its subfolders, in name order."""
    files = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        files += [Path(parent, name) for name in names if not is_hidden(name)]
    return sorted(file for file in files if file.is_file())


def open_folder(path: Path, name: str, reading: Reading) -> Folder:
    """The files of a folder on disk. Messages call it `name`."""
    paths = [file.relative_to(path).as_posix() for file in visible_files(path)]
    return Folder(name, paths, lambda member: (path / member).open("rb"), reading)


def is_zip(file: File) -> bool:
    """Whether a file is a zip archive. A workbook is one too, but does not count."""
    if file.suffix in (".zip", ".xlsx", ".xlsm"):
        return file.suffix == ".zip"
    start = file.first_bytes()
    return start.startswith(b"PK\x03\x04") and not re.search(rb"Content_Types|xl/\w", start)


@contextmanager
def open_zip(file: File, pattern: str) -> Iterator[Folder]:
    """The files of a zip archive, or those that a name, a subfolder or a glob pattern selects."""
    with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
        members = {
            member.filename.replace("\\", "/").removeprefix("./").lstrip("/"): member
            for member in archive.infolist()
        }
        paths = [
            path
            for path in sorted(members)
            if not path.endswith("/") and not any(map(is_hidden, path.split("/")))
        ]
        selected = [
            path
            for path in paths
            if not pattern or f"{path}/".startswith(f"{pattern}/") or fnmatch.fnmatch(path, pattern)
        ]
        if pattern and not selected:
            raise InputError(f"{file.name} has no {pattern}. It holds {paths[:10]}.")

        def open_member(path: str) -> IO[bytes]:
            try:
                return archive.open(members[path])
            except RuntimeError:
                raise InputError(
                    f"{file.name} needs a password, or is compressed in an unusual way. "
                    "Unpack it, and give the folder."
                ) from None

        yield Folder(file.name, selected, open_member, file.reading)

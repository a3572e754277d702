"""Reading each file of a source with the format that recognises it, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from textmill.data.exports import TOOL_EXPORTS, ToolExport
from textmill.data.formats import FILE_FORMATS, class_folders
from textmill.data.sources.context import Reading
from textmill.data.sources.files import File, suffix_of
from textmill.data.sources.folders import Folder, is_zip, open_folder, open_zip
from textmill.data.sources.locations import conceal, find_locations, open_file
from textmill.errors import InputError

_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm"}
_UNSUPPORTED = {".xls", ".ods", ".numbers", ".pdf", ".spacy", ".bz2", ".xz", ".zst", ".7z", ".tar"}


@dataclass(frozen=True)
class Chunk:
    """Some rows of a source, and where they came from."""

    table: pd.DataFrame
    name: str  # of the file or folder
    files: np.ndarray  # the name of each row's file
    format: str
    defines_columns: bool = False  # whether the format itself names a `text` and a `label` column
    export: ToolExport | None = None  # the labelling tool that wrote the file, if one did


def source_chunks(source: str, reading: Reading) -> Iterator[Chunk]:
    """The chunks of every file that a source names."""
    for address, member in find_locations(source):
        if isinstance(address, Path) and address.is_dir():
            yield from _folder_chunks(open_folder(address, conceal(str(address), source), reading))
            continue
        with open_file(address, source, reading) as file:
            if is_zip(file):
                with open_zip(file, member) as folder:
                    yield from _folder_chunks(folder, is_chosen="*" in member)
            else:
                yield from _file_chunks(file)


def table_chunks(tables: Iterator[pd.DataFrame], name: str, reading: Reading) -> Iterator[Chunk]:
    """The chunks of one file or query. Its first rows tell whether a labelling tool wrote it."""
    export = None
    for position, table in enumerate(tables):
        if position == 0:
            export = next((each for each in TOOL_EXPORTS if each.recognises(table)), None)
        files = np.array([name], dtype=object).repeat(len(table))
        yield Chunk(table, name, files, reading.format, reading.defines_columns, export)


def _file_chunks(file: File) -> Iterator[Chunk]:
    if not file.first_bytes():
        raise InputError(f"{file.name} is empty.", summary="A file is empty.")
    if is_zip(file):
        raise InputError(f"{file.name} is a zip archive inside a folder or archive. Give it alone.")
    if file.suffix in _UNSUPPORTED:
        raise InputError(
            f"{file.name} is a {file.suffix} file. Save it as CSV, TSV, JSON Lines, Parquet or "
            "xlsx, which may be zipped or gzipped."
        )
    file.reading.defines_columns = False
    file_format = next(each for each in FILE_FORMATS if each.recognises(file))
    return table_chunks(file_format.read(file), file.name, file.reading)


def _folder_chunks(folder: Folder, is_chosen: bool = False) -> Iterator[Chunk]:
    """The chunks of a folder, whose files are either one text each or the parts of one table.

    `is_chosen` says that the user picked the files with a pattern, so they belong together.
    """
    folder, reading = folder.without_documentation(), folder.reading
    texts = class_folders.text_files(folder)
    tables = [path for path in folder.paths if suffix_of(path) in _TABLE_SUFFIXES]
    is_texts = len(texts) > len(tables)
    paths = texts if is_texts else tables or folder.paths
    if not paths:
        raise InputError(f"{folder.name} holds no files.")
    if unread := sorted(set(folder.paths) - set(paths)):
        reading.note(f"In {folder.name}, {len(unread):,} other files were not read: {unread[:5]}.")
    if is_texts:
        for table in class_folders.read(replace(folder, paths=paths)):
            files = (f"{folder.name}/" + table["file"]).to_numpy(object)
            yield Chunk(table, folder.name, files, reading.format, defines_columns=True)
        return
    if not is_chosen:
        folder.require_one_table(paths)
    for path in paths:
        with folder.open(path) as file:
            yield from _file_chunks(file)

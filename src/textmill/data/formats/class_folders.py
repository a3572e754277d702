"""A folder of text files, one text in each, where a subfolder's name is the class."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from textmill.data.cells import as_text
from textmill.data.exports.annotations import kept_whole
from textmill.data.formats import fasttext
from textmill.data.sources.files import suffix_of
from textmill.data.sources.folders import Folder
from textmill.data.tables.frames import row_frames
from textmill.data.tables.headers import Row

_TEXT_SUFFIXES = {"", ".txt", ".text", ".md", ".eml", ".html", ".htm"}
_SPLIT = re.compile(r"(^|[-_ ])(train(ing)?|test(ing)?|dev|val|valid|validation)$", re.IGNORECASE)
_UNLABELLED = {"unlabelled", "unlabeled", "unsup"}


def text_files(folder: Folder) -> list[str]:
    """The files that each hold one text. Mail archives name them with numbers and hashes."""
    paths = [path for path in folder.paths if _is_text_suffix(suffix_of(path))]
    if len(paths) < 2 or all(_holds_rows(folder, path) for path in paths[:5]):
        return []
    return paths


def _is_text_suffix(suffix: str) -> bool:
    return suffix in _TEXT_SUFFIXES or suffix[1:].isdigit() or len(suffix) > 16


def _holds_rows(folder: Folder, path: str) -> bool:
    """Whether a text file is really fastText's lines or a tab-separated table."""
    with replace(folder, reading=replace(folder.reading, limit=None)).open(path) as file:
        lines = file.first_lines()[:-1] or [""]  # the last may be cut short
        return fasttext.has_labels(file) or all("\t" in line.strip() for line in lines)


def read(folder: Folder) -> Iterator[pd.DataFrame]:
    """A row for each text file, with its `text`, its `label` if it has one, and its `file`."""
    reading = folder.reading
    reading.format, reading.defines_columns = "folder of texts", True
    subfolders = folder.subfolders()
    names = sorted(set(subfolders.values()) - {""})
    # One such name may be a class, as in `bus` and `train`.
    if sum(_SPLIT.search(name) is not None for name in names) > 1:
        example = next(path for path, name in subfolders.items() if name)
        parent = example[: f"/{example}".index(f"/{subfolders[example]}/")]
        raise folder.ambiguous("holds training and test data", [parent + name for name in names])
    classes = [name for name in names if name.lower() not in _UNLABELLED]
    labels = dict(zip(classes, kept_whole(classes), strict=True))

    def row(path: str) -> Row:
        with folder.open(path) as file:
            text = "".join(file.lines()).strip()
        return 1, [text, as_text(labels.get(subfolders[path])), path]

    return row_frames(map(row, folder.paths), ["text", "label", "file"], reading.chunk_rows)

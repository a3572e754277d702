"""fastText's training lines: `__label__refund __label__card I want my money back`."""

import re
from collections.abc import Iterator

import pandas as pd

from textmill.data.cells import as_text
from textmill.data.sources.files import File
from textmill.data.tables.frames import row_frames

# Some well-known data sets put a comma after the label: `__label__3 , the text`.
_LABEL = re.compile(r"(?<!\S)__label__(\S+?)(?: ?,)?(?:\s+|$)")


def has_labels(file: File) -> bool:
    """Whether most lines have a label, or one starts with a label in a file with no columns."""
    first, *rest = lines = file.first_lines() or [""]
    if file.suffix == ".csv":
        return re.match(r"__label__[^\s,]+\s", first) is not None
    if _LABEL.match(first):
        return True
    if _LABEL.search(first) and 2 * sum(map(bool, map(_LABEL.search, lines))) >= len(lines):
        return True
    return "\t" not in first and any(map(_LABEL.match, rest))


def recognises(file: File) -> bool:
    """Whether the lines have fastText's labels, and the user has not described a table."""
    by_position = any(name.isdigit() for name in file.reading.expected)
    is_table = file.reading.options.delimiter or file.reading.options.header or by_position
    return not is_table and has_labels(file)


def read(file: File) -> Iterator[pd.DataFrame]:
    """A row for each line that is not blank. Labels may stand anywhere in the line."""
    file.reading.format, file.reading.defines_columns = "fastText", True
    rows = ((number, _cells(line)) for number, line in enumerate(file.lines(), 1) if line.strip())
    return row_frames(rows, ["text", "label"], file.reading.chunk_rows)


def _cells(line: str) -> list[str]:
    labels = list(dict.fromkeys(_LABEL.findall(line)))
    return [_LABEL.sub("", line).strip(), as_text(labels or None)]

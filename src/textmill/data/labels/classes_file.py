"""Reads a `--classes` file, which has `name` or `name: what it means` on each line."""

import re

from textmill.config.limits import MAX_CLASSES, MAX_LABEL_CHARACTERS
from textmill.config.reading import ReadOptions
from textmill.data.labels.class_names import fold
from textmill.data.sources.context import Reading, SizeLimit
from textmill.data.sources.locations import find_locations, open_file
from textmill.errors import InputError

_QUOTED_NAME = re.compile(r'"(?P<name>.+?)"\s*:(?P<meaning>.*)')
# A colon ends the name only before a space, so that `billing:refund` is one name.
_PLAIN_NAME = re.compile(r"(?P<name>.*?)(?::\s|:$|\uff1a|\t|$)(?P<meaning>.*)")


def read_classes(source: str, options: ReadOptions) -> dict[str, str]:
    """What each class means, by its name and in the file's order. It is "" if the file omits it."""
    address = find_locations(source)[0].address
    classes: dict[str, str] = {}
    lines_by_name: dict[str, int] = {}
    with open_file(address, source, Reading(options, (), 1, limit=SizeLimit())) as file:
        for number, line in enumerate(file.lines(), 1):
            if not fold(line):
                continue
            name, meaning = _parse(line.strip())
            where = f"Line {number} of {file.name}"
            if not fold(name) or len(name) > MAX_LABEL_CHARACTERS or "\0" in line:
                raise InputError(
                    f"{where} is not a class. Write `name` or `name: what it means`, with a name "
                    f"of at most {MAX_LABEL_CHARACTERS} characters."
                )
            first = lines_by_name.setdefault(fold(name), number)
            if first == number:
                classes[name] = meaning
            elif meaning and meaning not in classes.values():
                raise InputError(
                    f"{where} describes the class {name!r}, which line {first} already has. If the "
                    'colon is part of the name, write: "Billing: refunds": what it means'
                )
            if len(classes) > MAX_CLASSES:
                raise InputError(f"{file.name} lists over {MAX_CLASSES:,} classes, the limit.")
        if not classes:
            raise InputError(f"{file.name} lists no classes. Write one name on each line.")
    return classes


def _parse(line: str) -> tuple[str, str]:
    """A line's name and meaning."""
    match = _QUOTED_NAME.fullmatch(line)
    if not match and len(line) > 1 and line[0] == line[-1] == '"':  # as a spreadsheet saves a cell
        line = line[1:-1].replace('""', '"')
    match = match or _PLAIN_NAME.match(line)
    assert match
    return " ".join(match["name"].split()), " ".join(match["meaning"].split())

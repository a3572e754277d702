"""Printing results as tables and as JSON."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from textmill.system.terminal import printable, results


def show_json(value: Any) -> None:
    print(json.dumps(value))


def show_json_lines(values: Iterable[Any]) -> None:
    """Print each value as a line of JSON. This is several times faster than `show_json`."""
    sys.stdout.buffer.write(b"".join(orjson.dumps(value) + b"\n" for value in values))
    sys.stdout.buffer.flush()


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    results().print(table)


def short_cell(text: str, limit: int = 60) -> str:
    """A user's text on one line, cut short, so that it cannot pass for other rows of a table."""
    line = " ".join(text[: 10 * limit].split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"

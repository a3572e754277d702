"""Results as tables and as JSON."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from textmill.system.terminal import printable, results


def show_json(value: Any) -> None:
    print(json.dumps(value))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    results().print(table)

"""Feature columns: what kind a column of text is, and its values as an array."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from textmill.arrays import Array
from textmill.config.reading import ColumnKind, ReadOptions
from textmill.data.cells import literal_items
from textmill.data.dates import date_order, parse_date, parse_time
from textmill.data.headers import plain_name
from textmill.data.numbers import decimal_mark, parse_number
from textmill.errors import InputError

# Gaps in numbers, dates and times. In a category they are values: NA is also Namibia.
_GAPS = {"", "-", "na", "n/a", "<na>", "nan", "nat", "none", "null", "\\n"}
_GAPS |= {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_DATE_NAME = re.compile(r"(^|_)(date|datetime|timestamp|created)($|_)|_at$")
_CODE = re.compile(r"0\d+")
_SEPARATOR = re.compile(r"[,;|]|\s(?=[#@$]\w)")
_SAMPLE_CELLS = 2_000
_MOSTLY = 0.8  # so that a few bad cells are reported, and do not turn numbers into categories
_EXAMPLES = {"number": "1234.5", "date": "2024-01-31", "time": "13:45"}


def infer_kind(name: str, cells: Sequence[str]) -> ColumnKind:
    """The kind that a column's cells show. Its name only tells 20240131 from a number."""
    filled = [cell for cell in map(str.strip, cells) if cell.lower() not in _GAPS]
    sample = Counter(filled[:: len(filled) // _SAMPLE_CELLS + 1])

    def mostly(parse: Callable[[str], object]) -> bool:
        fitting = sum(count for cell, count in sample.items() if parse(cell) is not None)
        return fitting >= _MOSTLY * sample.total()

    def is_date() -> bool:
        return mostly(lambda cell: parse_date(cell, "dmy") or parse_date(cell, "mdy"))

    if not sample:
        return "category"
    if _DATE_NAME.search(plain_name(name)) and is_date():
        return "date"
    if mostly(_any_number):
        return "category" if any(map(_CODE.fullmatch, sample)) else "number"
    if mostly(parse_time):
        return "time"
    if is_date():
        return "date"
    return "list" if mostly(_bracketed) or _share_items(sample) else "category"


def parse_column(name: str, cells: Sequence[str], kind: ColumnKind, options: ReadOptions) -> Array:
    """A column's values. Each distinct cell is parsed once.

    A number is a float, and a time its seconds since midnight, with NaN for a gap. A date is a
    `datetime64[s]`, with NaT. A category is a string, and a list a tuple of strings.
    """
    positions: dict[str, int] = {}
    codes = [positions.setdefault(cell, len(positions)) for cell in cells]
    distinct = [cell.strip() for cell in positions]
    if kind == "category":
        return np.array(distinct, dtype=object)[codes]
    if kind == "list":
        return np.fromiter(map(_items, distinct), dtype=object, count=len(distinct))[codes]
    filled = [cell for cell in distinct if cell.lower() not in _GAPS]
    parse: Callable[[str], object] = parse_time
    if kind == "number":
        parse = partial(parse_number, decimal=options.decimal or decimal_mark(name, filled))
    elif kind == "date":
        parse = partial(parse_date, order=options.date_order or date_order(name, filled))
    values = {cell: parse(cell) for cell in filled}
    for cell, value in values.items():
        if value is None:
            hint = {"number": " or --decimal", "date": " or --date-order"}.get(kind, "")
            raise InputError(
                f"The column {name!r} holds {kind}s, such as {_EXAMPLES[kind]}, but "
                f"{cell[:80]!r} is not one written like the rest. Correct the cell{hint}."
            )
    dtype = "datetime64[s]" if kind == "date" else "float64"
    return np.array([values.get(cell) for cell in distinct], dtype=dtype)[codes]


def _any_number(cell: str) -> float | None:
    number = parse_number(cell, ".")
    return parse_number(cell, ",") if number is None else number


def _items(cell: str) -> tuple[str, ...]:
    items = _bracketed(cell)
    if items is None:
        items = _SEPARATOR.split(cell)
    return tuple(filter(None, map(str.strip, items)))


def _bracketed(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python or PostgreSQL prints it."""
    if cell[:1] + cell[-1:] not in {"[]", "()", "{}"}:
        return None
    if "' '" not in cell or "," in cell:  # Python would join NumPy's ['a' 'b'] into one string
        items = literal_items(cell)
        if items is not None:
            return items
    return [item.strip(" '\"") for item in re.split(r",|' '", cell[1:-1])]


def _share_items(cells: Collection[str]) -> bool:
    """Whether cells mix items freely, as tags do and "Paris, France" does not."""
    lists = [items for cell in cells if len(items := _items(cell)) > 1]
    if len(lists) < 0.1 * len(cells):
        return False
    if all(item[0] in "#@$" for items in lists for item in items):
        return True
    firsts = {items[0] for items in lists}
    later = {item for items in lists for item in items[1:]}
    return len(firsts & later) >= 0.25 * min(len(firsts), len(later))

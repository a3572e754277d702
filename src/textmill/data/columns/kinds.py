"""Feature columns: inferring a column's kind and format, and parsing its cells."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import partial

import numpy as np

from textmill.arrays import Array
from textmill.config.reading import ColumnKind, ReadOptions
from textmill.data.cells import TypedNumber, as_text, cell_value, with_decimal_comma
from textmill.data.column_names import plain_name
from textmill.data.columns.dates import infer_date_order, parse_date, parse_time
from textmill.data.columns.numbers import check_decimal_marks, infer_decimal_mark, parse_number
from textmill.errors import CellError

# Missing numbers, dates and times. In a category these are values: NA is also Namibia.
_MISSING = {"", "-", "na", "n/a", "<na>", "nan", "nat", "none", "null", "\\n"}
_MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_DATE_NAME = re.compile(r"(^|_)(date|datetime|timestamp|created)($|_)|_at$")
_CODE = re.compile(r"0\d+")  # a leading zero makes digits a code, such as a postcode
_SEPARATOR = re.compile(r"[,;|]|\s(?=[#@$]\w)")
_SAMPLE_CELLS = 2_000
_MOSTLY = 0.8  # so that a few bad cells are reported, and do not turn numbers into categories
_EXAMPLES = {"number": "1234.5", "date": "2024-01-31", "time": "13:45"}
_EXAMPLES |= {".": "1234.5", ",": "1234,5", "dmy": "31/01/2024", "mdy": "01/31/2024"}


def infer_kind(name: str, cells: Sequence[str]) -> ColumnKind:
    """The kind of a column's cells. A name such as `created_at` makes 20240131 a date."""
    filled = [cell for cell in map(str.strip, cells) if cell.lower() not in _MISSING]
    sample = Counter(filled[:: len(filled) // _SAMPLE_CELLS + 1])

    def mostly(parse: Callable[[str], object]) -> bool:
        fitting = sum(count for cell, count in sample.items() if parse(cell) is not None)
        return fitting >= _MOSTLY * sample.total()

    if not sample:
        return "category"
    if _DATE_NAME.search(plain_name(name)) and mostly(_any_date):
        return "date"
    if mostly(_any_number):
        return "category" if any(map(_CODE.fullmatch, sample)) else "number"
    if mostly(parse_time):
        return "time"
    if mostly(_any_date):
        return "date"
    return "list" if mostly(_bracketed) or _are_tag_lists(sample) else "category"


def column_format(
    name: str, cells: Sequence[str], kind: ColumnKind, options: ReadOptions
) -> str | None:
    """A number column's decimal mark or a date column's order: as given, or else inferred."""
    if given := given_format(kind, options):
        return given
    if kind not in ("number", "date"):
        return None
    texts = dict.fromkeys(cell.strip() for cell in cells if not isinstance(cell, TypedNumber))
    filled = [cell for cell in texts if cell.lower() not in _MISSING]
    return (infer_decimal_mark if kind == "number" else infer_date_order)(name, filled)


def given_format(kind: ColumnKind, options: ReadOptions) -> str | None:
    """The decimal mark or date order that the options give for this kind of column."""
    return {"number": options.decimal, "date": options.date_order}.get(kind)


def parse_column(name: str, cells: Sequence[str], kind: ColumnKind, options: ReadOptions) -> Array:
    """`parse_cells` for a whole column, whose format is inferred unless the options give it."""
    return parse_cells(name, cells, kind, column_format(name, cells, kind, options))


def parse_cells(name: str, cells: Sequence[str], kind: ColumnKind, format: str | None) -> Array:
    """The cells' values. `format` is a decimal mark or a date order. No cell affects another.

    A number is a float, and a time its seconds since midnight, with NaN if missing. A date is a
    `datetime64[s]`, with NaT. A category is a string, and a list a tuple of strings.
    """
    if kind == "number" and format == ",":
        cells = [*map(with_decimal_comma, cells)]
    positions: dict[str, int] = {}  # so that each distinct cell is parsed once
    codes = [positions.setdefault(cell, len(positions)) for cell in cells]
    distinct = [cell.strip() for cell in positions]
    if kind == "category":
        return np.array(distinct, dtype=object)[codes]
    if kind == "list":
        return np.fromiter(map(_items, distinct), dtype=object, count=len(distinct))[codes]
    parse: Callable[[str], object] = parse_time
    if kind == "number":
        parse = partial(parse_number, decimal=format)
    elif kind == "date":
        parse = partial(parse_date, order=format)
    values = {cell: parse(cell) for cell in distinct if cell.lower() not in _MISSING}
    for cell, value in values.items():
        if value is None:
            raise _unreadable(name, cell, kind, format)
    if kind == "number" and format is None and any("," in cell for cell in values):
        check_decimal_marks(name, [cell.strip() for cell in cells if type(cell) is not TypedNumber])
    dtype = "datetime64[s]" if kind == "date" else "float64"
    return np.array([values.get(cell) for cell in distinct], dtype=dtype)[codes]


def _unreadable(name: str, cell: str, kind: ColumnKind, format: str | None) -> CellError:
    """The error for a cell that does not parse, which says whether its format is the cause."""
    example = _EXAMPLES[format or kind]
    advice, flags = "Write it that way.", ""
    if kind == "number" and _any_number(cell) is not None:
        problem = "does not" if format else "could be a fraction or a number of thousands"
        flags = "Or give the decimal mark: --decimal . or --decimal ,"
    elif kind == "date" and _any_date(cell):
        problem = "does not" if format else "could have the day or the month first"
        flags = "Or give the order: --date-order dmy or --date-order mdy."
    else:
        problem, advice = "does not", "Correct it, or leave it blank."
    return CellError(
        f"The {kind}s in the column {name!r} must look like {example}, but {cell[:80]!r} "
        f"{problem}. {advice}",
        name,
        flags,
    )


def _any_date(cell: str) -> datetime | None:
    return parse_date(cell, "dmy") or parse_date(cell, "mdy")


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
    is_numpy = "' '" in cell and "," not in cell  # Python would join ['a' 'b'] into one string
    if not is_numpy and cell[0] != "{" and isinstance(items := cell_value(cell), list):
        return [as_text(item) for item in items]
    return [item.strip(" '\"") for item in re.split(r",|' '", cell[1:-1])]


def _are_tag_lists(cells: Collection[str]) -> bool:
    """Whether the cells are lists of tags. Unlike in "Paris, France", a tag can come anywhere."""
    lists = [items for cell in cells if len(items := _items(cell)) > 1]
    if len(lists) < 0.1 * len(cells):
        return False
    if all(item[0] in "#@$" for items in lists for item in items):
        return True
    firsts = {items[0] for items in lists}
    later = {item for items in lists for item in items[1:]}
    return len(firsts & later) >= 0.25 * min(len(firsts), len(later))

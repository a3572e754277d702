"""Parsing numbers, with either decimal mark."""

import math
import re
import unicodedata
from collections.abc import Collection

from textmill.errors import CellError

_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_PLAIN_SIGNS = str.maketrans({"\u2212": "-", "’": " ", "'": " ", "٫": "."})
_CURRENCY = re.compile(r" ?[$€£¥₹] ?")
_NEGATIVE_IN_ACCOUNTS = re.compile(r"\((.+)\)|(.+)-")
_PATTERNS = {
    decimal: re.compile(
        rf"[-+]?(?=[{decimal}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}(?:[{thousands} ]\d{{2,3}})*[{thousands} ]\d{{3}})"
        rf"([{decimal}]\d*)?([eE][-+]?\d+)?"
    )
    for decimal, thousands in (".,", ",.")
}


def parse_number(cell: str, decimal: str | None) -> float | None:
    """A cell's finite value, or None if it is not a number with this decimal mark.

    With no mark, the cell itself must show which it uses, except that `1.234` is a fraction.
    """
    if decimal is None:
        with_point = parse_number(cell, ".")
        if with_point is None:
            return parse_number(cell, ",")
        return None if "," in cell and parse_number(cell, ",") is not None else with_point
    if cell.removeprefix("-").replace(decimal, "", 1).isdecimal():
        number = float(cell.replace(decimal, "."))
    elif cell.lower() in _BOOLEANS:
        return _BOOLEANS[cell.lower()]
    else:
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS))
        if negative := _NEGATIVE_IN_ACCOUNTS.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        figures = text.removesuffix("%").rstrip()
        if not _PATTERNS[decimal].fullmatch(figures):
            return None
        thousands = "," if decimal == "." else "."
        number = float(figures.replace(thousands, "").replace(" ", "").replace(decimal, "."))
        if text.endswith("%"):
            number /= 100
    return number if math.isfinite(number) else None


def infer_decimal_mark(name: str, cells: Collection[str]) -> str | None:
    """The decimal mark of a column's cells, or None if none of them has a point or a comma."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    ambiguous = []
    for cell in marked:
        marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
        if len(marks) == 1:
            return marks[0]
        if marks:
            ambiguous.append(cell)
    # 1.234 is usually a fraction. But a program that pads 1.230 with a zero would pad 12 too.
    for cell in ambiguous:
        if "," in cell or (cell.endswith("0") and len(marked) < len(cells)):
            raise _ambiguous(name, cell)
    return "." if ambiguous else None


def check_decimal_marks(name: str, cells: Collection[str]) -> None:
    """Refuse to read `1.234` as a fraction among cells that clearly have decimal commas."""
    if any("," in cell and parse_number(cell, ".") is None for cell in cells):
        for cell in cells:
            if "." in cell and None not in (parse_number(cell, "."), parse_number(cell, ",")):
                raise _ambiguous(name, cell)


def _ambiguous(name: str, cell: str) -> CellError:
    return CellError(
        f"In the column {name!r}, {cell!r} could be a fraction or a number of thousands.",
        name,
        "Give the decimal mark with --decimal . or --decimal ,",
    )

"""Numbers as people and spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Collection

from textmill.errors import InputError

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_DECORATION = str.maketrans({"\u2212": "-", "’": " ", "'": " ", "٫": "."})
_CURRENCY = re.compile(r" ?[$€£¥₹] ?")
_ACCOUNTANTS_MINUS = re.compile(r"\((.+)\)|(.+)-")
_SPELLINGS = {
    decimal: re.compile(
        rf"[-+]?(?=[{decimal}]?\d)"
        rf"(\d*|[1-9]\d{{0,2}}(?:[{thousands} ]\d{{2,3}})*[{thousands} ]\d{{3}})"
        rf"([{decimal}]\d*)?([eE][-+]?\d+)?"
    )
    for decimal, thousands in (".,", ",.")
}


def parse_number(cell: str, decimal: str) -> float | None:
    """The finite number that a cell spells with this decimal mark, if it spells one."""
    if cell.removeprefix("-").replace(decimal, "", 1).isdecimal():
        number = float(cell.replace(decimal, "."))
    elif cell.lower() in _TRUTH:
        return _TRUTH[cell.lower()]
    else:
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", cell).translate(_DECORATION))
        if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        figures = text.removesuffix("%").rstrip()
        if not _SPELLINGS[decimal].fullmatch(figures):
            return None
        thousands = "," if decimal == "." else "."
        number = float(figures.replace(thousands, "").replace(" ", "").replace(decimal, "."))
        if text.endswith("%"):
            number /= 100
    return number if math.isfinite(number) else None


def decimal_mark(name: str, cells: Collection[str]) -> str:
    """The decimal mark that a column shows that it uses."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    ambiguous = []
    for cell in marked:
        marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
        if len(marks) == 1:
            return marks[0]
        if marks:
            ambiguous.append(cell)
    # 1.234 is the plain spelling of a fraction. But what writes 1.230 does not write a bare 12.
    for cell in ambiguous:
        if "," in cell or (cell.endswith("0") and len(marked) < len(cells)):
            raise InputError(
                f"In the column {name!r}, {cell!r} could be a fraction or a number of thousands. "
                "Give the decimal mark with --decimal . or --decimal ,"
            )
    return "."

"""The leading apostrophe that stops a spreadsheet from running a CSV cell as a formula."""

import re

# A text that already starts with apostrophes gets one more, so that removing one is always right.
_FORMULA = re.compile(r"'*(?![-+]\d+([.,]\d+)?([eE][-+]?\d+)?\Z)([\t\r]|\s*[=+\-@])")


def escape_formula(text: str) -> str:
    """A text with an apostrophe added if it starts like a formula. A signed number needs none."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """The text that `escape_formula` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

"""Renders templates as valid HTML and XML, whatever the user's data holds."""

import math
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from textmill.text.direction import writing_direction

# What XML or UTF-8 cannot hold, and the two overrides that would show a text reversed.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff\u202d\u202e]")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def number(value: float, step: float = math.inf) -> str:
    """Three significant digits or the whole number, with an exponent only at the extremes.

    There are more digits if it takes more to tell apart values that are `step` apart.
    """
    if not math.isfinite(value):
        return "n/a"
    if 100 <= abs(value) < 1e10 and not 0 < step < 1:
        return f"{value:,.0f}"
    digits = 3
    if value and 0 < step < math.inf:
        needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(step) + 1e-6) + 1
        digits = min(max(digits, needed), 15)
    return f"{value + 0:,.{digits}g}"


def percent(share: float) -> str:
    if not math.isfinite(share):
        return "n/a"
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _printable(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNPRINTABLE.sub("\ufffd", value)
    return value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("textmill.reports"),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        {each.__name__: each for each in (number, percent, counted, shorten, writing_direction)},
        whole="{:,}".format,
    )
    return environment

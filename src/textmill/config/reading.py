"""The options that describe a file's layout, for when it cannot be inferred."""

from difflib import get_close_matches
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from textmill.errors import InputError
from textmill.system.environment import without_secrets

ColumnKind = Literal["number", "category", "date", "time", "list"]


class Settings(BaseModel):
    """The base of all settings: they are immutable, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def settings_error(error: ValidationError, model: type[BaseModel], subject: str) -> InputError:
    """Pydantic's error as a message for users, with a line for each wrong key."""
    lines = [f"{subject} is not valid:"]
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            close = get_close_matches(key, list(model.model_fields), n=1)
            lines.append(f"  {key}: no such key." + (f" Did you mean {close[0]}?" if close else ""))
        elif key == "name":
            lines.append(f"  name: use letters, digits, _ . and -, not {problem['input']!r}.")
        elif key:
            lines.append(f"  {key}: {problem['msg']}, not {problem['input']!r}.")
        else:
            lines.append(f"  {problem['msg'].removeprefix('Value error, ')}.")
    return InputError(without_secrets("\n".join(lines)))


class ReadOptions(Settings):
    """How to read a file. Each field is also a job key, and has a flag in `cli/options.py`."""

    encoding: str = Field("utf-8", description="Text encoding of the file.")
    delimiter: str | None = Field(None, description="Column separator; `tab` for a tab.")
    header: int | None = Field(None, ge=0, description="Row of the header; 0 if there is none.")
    sheet: str | None = Field(None, description="Sheet of a workbook.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark in numbers.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How to read 01/02/2024.")

"""The options that describe a file's layout, for when it cannot be inferred."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

ColumnKind = Literal["number", "category", "date", "time", "list"]


class Settings(BaseModel):
    """The base of all settings: they are immutable, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class ReadOptions(Settings):
    """How to read a file. Each field is also a job key, and has a flag in `cli/options.py`."""

    encoding: str = Field("utf-8", description="Text encoding of the file.")
    delimiter: str | None = Field(None, description="Column separator; `tab` for a tab.")
    header: int | None = Field(None, ge=0, description="Row of the header; 0 if there is none.")
    sheet: str | None = Field(None, description="Sheet of a workbook.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark in numbers.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How to read 01/02/2024.")

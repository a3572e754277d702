"""The arguments and flags that several commands share."""

from collections.abc import Container
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from textmill.config.job import Job
    from textmill.config.reading import ReadOptions


Source = Annotated[
    str, Argument(help="A labelled file, glob or URL, or a job file.", metavar="DATA|JOB.yaml")
]
Reference = Annotated[
    str, Argument(help="NAME (its champion), NAME@alias or NAME/3.", metavar="NAME")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Data = Annotated[str | None, Option(help="The data, in place of the job's.", metavar="FILE")]
Text = Annotated[list[str] | None, Option(help="A text column. Repeatable.", metavar="COL")]
Label = Annotated[
    list[str] | None, Option(help="The label column, or repeated, the 0/1 columns.", metavar="COL")
]
Feature = Annotated[
    list[str] | None,
    Option(help="A number, category, date, time or list column. Repeatable.", metavar="COL"),
]
ModelName = Annotated[str | None, Option(help="The model's name. Default: the file's.")]
Id = Annotated[
    str | None, Option("--id", help="Of rows with one id, the last wins.", metavar="COL")
]
Set = Annotated[
    list[str] | None, Option("--set", help="Any key of the job. Repeatable.", metavar="KEY=VALUE")
]

Encoding = Annotated[str | None, Option(help="Text encoding, if not UTF-8.", metavar="NAME")]
Delimiter = Annotated[str | None, Option(help="Column separator; `tab` for a tab.", metavar="CHAR")]
Header = Annotated[int | None, Option(help="Line of the header; 0 if none.", metavar="LINE")]
Sheet = Annotated[str | None, Option(help="Sheet of a workbook.", metavar="NAME")]
Decimal = Annotated[str | None, Option(help="Decimal mark in numbers.", metavar=".|,")]
DateOrder = Annotated[str | None, Option(help="How to read 01/02/2024.", metavar="dmy|mdy")]


def _given(context: Context, keys: Container[str]) -> dict[str, Any]:
    """The flags that the user gave and that bear the name of one of `keys`."""
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in context.params.items()
        if key in keys and value is not False and value not in (None, (), [])
    }


def overrides_from(context: Context) -> dict[str, Any]:
    """The job's keys that this command's flags and `--set` give."""
    from textmill.config.job import Job
    from textmill.config.loading import parse_assignment

    assignments = dict(map(parse_assignment, context.params.get("assignments") or []))
    return _given(context, Job.model_fields) | assignments


def job_from(context: Context, source: str) -> "Job":
    from textmill.config.loading import load_job

    return load_job(source, overrides_from(context))


def read_options_from(context: Context) -> "ReadOptions":
    from pydantic import ValidationError

    from textmill.config.loading import settings_error
    from textmill.config.reading import ReadOptions

    try:
        return ReadOptions(**_given(context, ReadOptions.model_fields))
    except ValidationError as error:
        raise settings_error(error, ReadOptions, "A flag") from None

"""The arguments and flags that several commands share."""

from collections.abc import Callable, Container
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from textmill.config.job import Job
    from textmill.config.reading import ReadOptions


Source = Annotated[
    str, Argument(help="A file, glob or URL, or a job file.", metavar="DATA|JOB.yaml")
]
Reference = Annotated[
    str, Argument(help="NAME (its champion), NAME@alias or NAME/3.", metavar="NAME")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Data = Annotated[str | None, Option(help="The data, in place of the job's.", metavar="FILE")]
Text = Annotated[list[str] | None, Option(help="A text column. Repeatable.", metavar="COL")]
Label = Annotated[
    list[str] | None,
    Option(help="The label column. Repeat it for several 0/1 columns.", metavar="COL"),
]
Feature = Annotated[
    list[str] | None,
    Option(help="A number, category, date, time or list column. Repeatable.", metavar="COL"),
]
ModelName = Annotated[str | None, Option(help="The model's name. Default: the file's.")]
Id = Annotated[
    str | None,
    Option("--id", help="Id column. Of rows with the same id, the last is kept.", metavar="COL"),
]
Set = Annotated[
    list[str] | None,
    Option("--set", help="Set any key of the job. Repeatable.", metavar="KEY=VALUE"),
]

# A flag for each field of `ReadOptions`, which checks the values. They are not derived from that
# class, because importing pydantic would double the time that `--help` takes.
_LAYOUT_FLAGS = {
    "encoding": Option(help="Text encoding, if not UTF-8.", metavar="NAME"),
    "delimiter": Option(help="Column separator; `tab` for a tab.", metavar="CHAR"),
    "header": Option(help="Row of the header; 0 if none.", metavar="ROW"),
    "sheet": Option(help="Sheet of a workbook.", metavar="NAME"),
    "decimal": Option(help="Decimal mark in numbers.", metavar=".|,"),
    "date_order": Option(help="Day or month first in dates like 01/02/2024.", metavar="dmy|mdy"),
}


def with_layout_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the layout flags to a command, which gets them from `job_from` or `read_options_from`."""

    @wraps(command)
    def extended(**arguments: Any) -> None:
        command(**{name: value for name, value in arguments.items() if name not in _LAYOUT_FLAGS})

    flags = [
        Parameter(
            name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, flag]
        )
        for name, flag in _LAYOUT_FLAGS.items()
    ]
    own = signature(command).parameters.values()
    extended.__signature__ = Signature([*own, *flags])  # type: ignore[attr-defined]
    return extended


def _given(context: Context, keys: Container[str]) -> dict[str, Any]:
    """The values of the flags that the user gave, for the flags named in `keys`."""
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
    """The job in a job file or for a data file, with this command's flags applied."""
    from textmill.config.loading import load_job

    return load_job(source, overrides_from(context))


def read_options_from(context: Context) -> "ReadOptions":
    """The layout flags that this command was given."""
    from pydantic import ValidationError

    from textmill.config.reading import ReadOptions, settings_error

    try:
        return ReadOptions(**_given(context, ReadOptions.model_fields))
    except ValidationError as error:
        raise settings_error(error, ReadOptions, "A flag") from None

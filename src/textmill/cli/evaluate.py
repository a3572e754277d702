"""The flags of the `evaluate` and `compare` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from textmill.cli import options as o
from textmill.cli.data import LabelSeparator


@o.with_layout_flags
def evaluate(
    context: Context,
    reference: o.Reference,
    files: Annotated[
        list[str], Argument(help="Labelled files, each scored separately.", metavar="FILE...")
    ],
    by: Annotated[
        list[str] | None,
        Option(help="Also score each value of this column. Repeatable.", metavar="COL"),
    ] = None,
    label: o.Label = None,
    label_separator: LabelSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Score a model on labelled files. With --json, one line for each file."""
    from textmill.cli.evaluate_files import evaluate_files

    options = o.read_options_from(context)
    evaluate_files(reference, files, by or [], label, label_separator, options, as_json)


@o.with_layout_flags
def compare(
    context: Context,
    first: Annotated[str, Argument(help="A version, such as NAME/1.", metavar="FIRST")],
    second: Annotated[str, Argument(help="The version to compare with it.", metavar="SECOND")],
    file: Annotated[str, Argument(help="Rows, with or without labels.", metavar="FILE")],
    label: o.Label = None,
    label_separator: LabelSeparator = None,
    output: Annotated[
        Path | None, Option(help="Write every row on which they differ.", metavar="FILE")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Score two versions on the same rows, and show the rows on which they differ."""
    from textmill.cli.compare_versions import compare_versions

    options = o.read_options_from(context)
    compare_versions([first, second], file, label, label_separator, options, output, as_json)

"""The flags of the `evaluate` and `compare` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from textmill.cli import options as o
from textmill.cli.data import LabelSeparator
from textmill.errors import InputError


@o.with_layout_flags
def evaluate(
    context: Context,
    reference: o.Reference,
    files: Annotated[
        list[str] | None,
        Argument(help="Labelled files, each scored separately.", metavar="[FILE...]"),
    ] = None,
    live: Annotated[
        bool, Option("--live", help="Score the answers that were served, in place of files.")
    ] = False,
    since: Annotated[
        str | None, Option(help="With --live: an age such as 30d, or a date.", metavar="WHEN")
    ] = None,
    period: Annotated[
        str | None, Option(help="With --live: such as 1d. Default: 1w.", metavar="LENGTH")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(help="Also score each value of this column. Repeatable.", metavar="COL"),
    ] = None,
    label: o.Label = None,
    label_separator: LabelSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Score a model on labelled files, or with --live on the answers that it has served."""
    if live == bool(files):
        raise InputError("Give either labelled files or --live.")
    if files:
        if since or period:
            raise InputError("--since and --period need --live.")
        from textmill.cli.evaluate_files import evaluate_files

        options = o.read_options_from(context)
        evaluate_files(reference, files, by or [], label, label_separator, options, as_json)
    else:
        from textmill.cli.evaluate_live import evaluate_live

        evaluate_live(reference, by or [], since, period, as_json)


@o.with_layout_flags
def compare(
    context: Context,
    first: Annotated[str, Argument(help="A version, such as NAME/1.", metavar="FIRST")],
    second: Annotated[str, Argument(help="The version to compare with it.", metavar="SECOND")],
    file: Annotated[
        str | None,
        Argument(
            help="Rows, with or without labels. Default: the traffic that SECOND has shadowed.",
            metavar="[FILE]",
        ),
    ] = None,
    label: o.Label = None,
    label_separator: LabelSeparator = None,
    output: Annotated[
        Path | None, Option(help="Write every row on which they differ.", metavar="FILE")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Score two versions on the same rows, and show the rows on which they differ."""
    from textmill.cli.compare_versions import compare_shadow, compare_versions

    if file is None:
        return compare_shadow([first, second], output, as_json)
    options = o.read_options_from(context)
    compare_versions([first, second], file, label, label_separator, options, output, as_json)

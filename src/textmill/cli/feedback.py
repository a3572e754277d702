"""The command that stores, exports and deletes labels."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from textmill.cli import options as o
from textmill.errors import InputError


@o.with_layout_flags
def feedback(
    context: Context,
    name: Annotated[str, Argument(help="The model's name.", metavar="NAME")],
    file: Annotated[
        str | None, Argument(help="Ids with labels, or whole rows with labels.", metavar="[FILE]")
    ] = None,
    text: o.Text = None,
    label: o.Label = None,
    label_separator: Annotated[
        str | None, Option(help="What joins several classes in a cell.", metavar="CHAR")
    ] = None,
    id: Annotated[
        str | None, Option("--id", help="The id column, or `none` to ignore ids.", metavar="COL")
    ] = None,
    sampled: Annotated[
        bool, Option("--sampled", help="The file has every row, or a random sample of them.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Accept new classes without asking.")] = False,
    output: Annotated[
        Path | None, Option(help="Write the stored labels to this file.", metavar="FILE")
    ] = None,
    history: Annotated[
        bool, Option("--history", help="With --output, also write labels that were replaced.")
    ] = False,
    delete: Annotated[
        list[str] | None, Option(help="Erase the row with this id. Repeatable.", metavar="ID")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Store labels for the next training. With no file, count the labels that are stored."""
    from textmill.cli import stored_labels
    from textmill.feedback.file_columns import ColumnFlags

    if sum(map(bool, (file, output, delete))) > 1:
        raise InputError("Give only one of FILE, --output and --delete.")
    if history and not output:
        raise InputError("--history needs --output.")
    if sampled and not file:
        raise InputError(
            "--sampled describes a FILE. If every answer of the server gets a label, "
            "use `textmill serve --check-share 1`."
        )
    if file:
        flags = ColumnFlags(text or (), label or (), id, label_separator)
        stored_labels.add(name, file, flags, o.read_options_from(context), sampled, yes, as_json)
    elif output:
        stored_labels.export(name, output, history, as_json)
    elif delete:
        stored_labels.delete(name, delete, as_json)
    else:
        stored_labels.count(name, as_json)

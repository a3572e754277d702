"""`textmill drift`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Context

from textmill.cli import options as o
from textmill.cli.tables import show_json, show_table
from textmill.system.terminal import note, show

_CLASSES_SHOWN = 10


@o.with_layout_flags
def drift(
    context: Context,
    reference: o.Reference,
    file: Annotated[
        str, Argument(help="New rows or a prediction log. It needs no labels.", metavar="FILE")
    ],
    as_json: o.Json = False,
) -> None:
    """Tell whether new rows differ from those that a model was trained on, and how."""
    from textmill.drift import check_drift

    result = check_drift(reference, file, o.read_options_from(context))
    for each in result.notes:
        note(each)
    if as_json:
        show_json(asdict(result))
        return
    show(f"{result.name}/{result.version}: {result.reason}", "yellow" if result.drifted else None)
    classes = result.predicted_classes.classes[:_CLASSES_SHOWN] if result.predicted_classes else []
    tables = {
        "Predicted class": classes,
        "Term that rose": result.rose,
        "Term that fell": result.fell,
    }
    for heading, changes in tables.items():
        if changes:
            show("")
            show_table(
                [heading, "Rows before", "Rows now"],
                [(change.name, f"{change.before:.1%}", f"{change.now:.1%}") for change in changes],
            )

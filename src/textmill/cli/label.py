"""`textmill label`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from textmill.cli import options as o
from textmill.errors import InputError


@o.with_layout_flags
def label(
    context: Context,
    name: Annotated[str, Argument(help="The model's name. It need not exist yet.", metavar="NAME")],
    source: Annotated[
        str | None,
        Option("--input", help="The texts. Default: the model's prediction log.", metavar="FILE"),
    ] = None,
    classes: Annotated[
        str | None,
        Option(help="The classes: `name` or `name: what it means` on each line.", metavar="FILE"),
    ] = None,
    count: Annotated[
        int | None,
        Option(
            "--next", help="Write this many rows to --output, with no page.", metavar="N", min=1
        ),
    ] = None,
    doubts: Annotated[
        bool, Option("--doubts", help="Go through the known labels that look wrong.")
    ] = False,
    output: Annotated[
        Path | None, Option(help="A file to fill in and give to `feedback`.", metavar="FILE")
    ] = None,
    multilabel: Annotated[
        bool, Option("--multilabel", help="A text may have any number of classes.")
    ] = False,
    text: o.Text = None,
    label: o.Label = None,
    id: o.Id = None,
    no_encoder: Annotated[
        bool, Option("--no-encoder", help="Use n-grams alone, and download nothing.")
    ] = False,
    host: Annotated[
        str, Option(help="To let other machines label, also set TEXTMILL_API_KEY.")
    ] = "127.0.0.1",
    port: int = 8100,
    no_api_key: Annotated[
        bool, Option("--no-api-key", help="Let other machines label without an API key.")
    ] = False,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Label the texts that would teach a model most, on a web page or in a file."""
    if count and not output:
        raise InputError("--next writes its rows to a file. Name it with --output FILE.")
    if output and not (count or doubts):
        raise InputError("--output needs --next N, the number of rows to write, or --doubts.")

    from textmill.cli.label_rows import Request, serve_page, write_rows

    request = Request(name, source or "", o.overrides_from(context), doubts, not no_encoder)
    if output:
        write_rows(request, count, output, as_json)
    else:
        serve_page(request, host, port, no_api_key)

"""The commands that keep running: serve and ui."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textmill.api import open_registry
from textmill.system.terminal import show


def serve(
    references: Annotated[
        list[str],
        Argument(help="NAME, NAME@alias, NAME/3 or an exported folder.", metavar="NAME..."),
    ],
    host: Annotated[
        str, Option(help="To serve other machines, also set TEXTMILL_API_KEY.")
    ] = "127.0.0.1",
    port: int = 8000,
    workers: Annotated[int, Option(help="Number of server processes.", min=1)] = 1,
    no_api_key: Annotated[
        bool, Option("--no-api-key", help="Serve other machines without an API key.")
    ] = False,
    prediction_log: Annotated[
        Path | None, Option(help="Log inputs and answers to this file.", metavar="FILE")
    ] = None,
) -> None:
    """Serve models over HTTP. A newly promoted version is picked up without a restart."""
    from textmill.serving import server

    server.serve(
        open_registry(),
        references,
        host=host,
        port=port,
        workers=workers,
        allow_no_key=no_api_key,
        prediction_log=prediction_log,
        on_ready=lambda address: show(f"Serving {', '.join(references)} at {address}"),
    )


def ui(port: int = 5000) -> None:
    """Browse runs, trials, reports and versions in the MLflow UI."""
    from textmill.store.ui import run_ui

    run_ui(open_registry().store, port, lambda address: show(f"The MLflow UI is at {address}"))

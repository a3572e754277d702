"""The commands that keep running: serve and ui."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textmill.api import open_registry
from textmill.config.limits import LOG_DAYS, LOG_MEBIBYTES, MAX_LOG_MEBIBYTES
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
    log_days: Annotated[
        int, Option(help="How long the log keeps an answer and its id.", min=1, metavar="DAYS")
    ] = LOG_DAYS,
    log_size: Annotated[
        int,
        Option(help="The most that the log may hold.", min=1, max=MAX_LOG_MEBIBYTES, metavar="MIB"),
    ] = LOG_MEBIBYTES,
    check_share: Annotated[
        float, Option(help="Mark this share of answers, at random, for checking.", metavar="P")
    ] = 0.0,
    shadow: Annotated[
        str | None,
        Option(help="Also score the traffic with this version, unseen.", metavar="NAME@challenger"),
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
        log_days=log_days,
        log_size=log_size,
        check_share=check_share,
        shadow=shadow,
        on_ready=lambda address: show(f"Serving {', '.join(references)} at {address}"),
    )


def ui(port: int = 5000) -> None:
    """Browse runs, trials, reports and versions in the MLflow UI."""
    from textmill.store.ui import run_ui

    run_ui(open_registry().store, port, lambda address: show(f"The MLflow UI is at {address}"))

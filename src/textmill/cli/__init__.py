"""The `textmill` command. To start quickly, each command imports what it needs when it runs."""

import atexit
import gc
import io
import os
import sys

import typer

from textmill.cli import (
    data,
    drift,
    evaluate,
    export,
    feedback,
    label,
    predict,
    registry,
    schedule,
    services,
    train,
)
from textmill.errors import InputError, TextmillError, describe_os_error
from textmill.system.environment import without_secrets
from textmill.system.install import COMMAND, IS_LIGHT, require_full_install, require_light_extra
from textmill.system.terminal import tell

_LIGHT_COMMANDS = ("predict", "serve")

app = typer.Typer(
    help="A labelled file goes in. A tuned, checked, served text classifier comes out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    train.train,
    predict.predict,
    evaluate.evaluate,
    evaluate.compare,
    feedback.feedback,
    label.label,
    data.inspect,
    data.init,
    registry.models,
    registry.promote,
    registry.rollback,
    services.serve,
    export.export,
    schedule.schedule,
    drift.drift,
    registry.prune,
    services.ui,
):
    app.command(hidden=IS_LIGHT and command.__name__ not in _LIGHT_COMMANDS)(command)


@app.callback()
def _check_install(context: typer.Context) -> None:
    if context.invoked_subcommand not in _LIGHT_COMMANDS:
        require_full_install(f"The command `{context.invoked_subcommand}`")


def main() -> None:
    # textmill runs its own threads. OpenBLAS's would slow start-up and compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # skips the garbage collection at exit, which takes a second
    if isinstance(sys.stdout, io.TextIOWrapper):  # as Python does for standard error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name=COMMAND)
        except ModuleNotFoundError as error:
            require_light_extra(str(error.name).partition(".")[0], "This")
            raise
    except (TextmillError, OSError) as error:
        message = describe_os_error(error) if isinstance(error, OSError) else str(error)
        tell(f"Error: {without_secrets(message)}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)

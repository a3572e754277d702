"""The `textmill` command. Its modules import the library only when a command runs."""

import atexit
import gc
import os
import sys

import typer

from textmill.cli import data, drift, predict, registry, schedule, services, train
from textmill.errors import InputError, TextmillError
from textmill.system.environment import without_secrets
from textmill.system.terminal import tell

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
    data.evaluate,
    data.inspect,
    data.init,
    registry.models,
    registry.promote,
    registry.rollback,
    services.serve,
    schedule.schedule,
    drift.drift,
    registry.prune,
    services.ui,
):
    app.command()(command)


def main() -> None:
    # Our threads are our own. A BLAS pool beside them only costs start-up time and spins.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # collecting the libraries' objects as we leave takes a second
    try:
        app(prog_name="textmill")
    except (TextmillError, OSError) as error:
        tell(f"Error: {without_secrets(str(error))}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)

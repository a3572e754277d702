"""`textmill schedule`."""

from typing import Annotated

from typer import Argument, Context, Option

from textmill.cli import options as o


def schedule(
    context: Context,
    job_file: Annotated[str, Argument(help="It is read again at each run.", metavar="JOB.yaml")],
    cron: Annotated[
        str | None, Option(help="Such as '0 3 * * *', in the job's time zone.", metavar="EXPR")
    ] = None,
    every: Annotated[
        str | None, Option(help="Seconds, or such as 30m, 6h or 1d.", metavar="SECONDS")
    ] = None,
    port: Annotated[
        int | None,
        Option(help="The Prefect UI's port. Default: 4200, or any that is free.", min=0, max=65535),
    ] = None,
    assignments: o.Set = None,
) -> None:
    """Retrain on a schedule, until Ctrl-C."""
    from textmill.orchestration import schedule as scheduling

    settings = o.overrides_from(context)
    if settings.keys() & {"cron", "every"}:  # either flag replaces both keys of the file
        settings = {"cron": None, "every": None} | settings
    scheduling.schedule(job_file, settings, port)

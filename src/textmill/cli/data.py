"""The commands that look at a labelled file before training: inspect and init."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from textmill.api import open_registry, store_files
from textmill.cli import options as o
from textmill.cli.tables import show_json
from textmill.errors import InputError, TextmillError
from textmill.system.terminal import show, tell

LabelSeparator = Annotated[
    str | None,
    Option(help="Joins classes in a label cell; `none` keeps each cell whole.", metavar="CHAR"),
]


@o.with_layout_flags
def inspect(
    context: Context,
    source: o.Source,
    data: o.Data = None,
    text: o.Text = None,
    label: o.Label = None,
    label_separator: LabelSeparator = None,
    feature: o.Feature = None,
    name: o.ModelName = None,
    id: o.Id = None,
    output: Annotated[Path | None, Option(help="Default: NAME-data.html.", metavar="FILE")] = None,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Show how `train` would read the data, validate it, and write a report."""
    from textmill.data.lineage import read_lineage
    from textmill.data.output_files import check_output, job_files, open_output
    from textmill.data.roles import read_job_data
    from textmill.expectations.validation import validate
    from textmill.feedback.for_training import read_stored_labels
    from textmill.reports.data_report import data_report
    from textmill.store.tracking import start_run

    job, registry = o.job_from(context, source), open_registry()
    output = output or Path(f"{job.name}-data.html")
    check_output(output, [*job_files(job, source), *store_files(registry.store)])
    table, lineage = read_job_data(job), None
    if champion := registry.champion(job.name):
        with suppress(TextmillError):  # `train` does without a champion whose files are lost, too
            lineage = read_lineage(registry.folder(champion))
    usable, validation = validate(table, job, lineage, read_stored_labels(job.name))
    read, write = asdict(validation.summary), tell if as_json else show
    write("\n".join(validation.summary.lines()), style=None)
    for finding in filter(None, [*validation.notes, validation.problem]):
        write(finding, style="yellow")
    page = data_report(name=job.name, table=table, data=usable, validation=validation, options=job)
    with open_output(output) as stream:
        stream.write(page.encode())
    with start_run(registry.store, job.name, "data report", {}) as run:
        run.log_text(page, "data-report.html")
        run.log_json(read, "read.json")
    if as_json:
        findings = {"notes": validation.notes, "problem": validation.problem}
        show_json({"name": job.name, "read": read, **findings, "report": str(output)})
    else:
        show(f"Report: {output}")


@o.with_layout_flags
def init(
    context: Context,
    source: Annotated[str, Argument(help="A labelled file, glob or URL.", metavar="DATA")],
    text: o.Text = None,
    label: o.Label = None,
    name: o.ModelName = None,
    output: Annotated[Path | None, Option(help="Default: NAME.yaml.", metavar="FILE")] = None,
) -> None:
    """Write a commented job file for this data."""
    from textmill.config.template import job_template
    from textmill.data.output_files import open_output
    from textmill.data.roles import assign_roles, read_job_data

    job = o.job_from(context, source)
    output = output or Path(f"{job.name}.yaml")
    if output.exists():
        raise InputError(f"{output} exists already. Name another file with --output.")
    table = read_job_data(job)
    inputs, labelling = assign_roles(table, job)
    job = job.model_copy(update={"text": inputs.text, "label": labelling.columns})
    with open_output(output) as stream:
        stream.write(job_template(job, list(table.columns), output.parent).encode())
    show(f"Wrote {output}. Next: textmill train {output}")

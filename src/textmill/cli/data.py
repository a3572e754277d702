"""The commands that read a labelled file and train nothing: evaluate, inspect and init."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from textmill.api import open_registry, store_files
from textmill.cli import options as o
from textmill.cli.tables import show_json, show_table
from textmill.errors import InputError, TextmillError
from textmill.system.terminal import note, show, tell

LabelSeparator = Annotated[
    str | None,
    Option(help="Joins classes in a label cell; `none` keeps each cell whole.", metavar="CHAR"),
]


@o.with_layout_flags
def evaluate(
    context: Context,
    reference: o.Reference,
    files: Annotated[
        list[str], Argument(help="Labelled files, each scored separately.", metavar="FILE...")
    ],
    label: o.Label = None,
    label_separator: LabelSeparator = None,
    as_json: o.Json = False,
) -> None:
    """Score a model on labelled files. With --json, one line for each file."""
    import numpy as np

    from textmill.data.labels import Labelling
    from textmill.data.lineage import read_lineage
    from textmill.evaluation.metrics import format_score
    from textmill.evaluation.scoring import all_scores, predict_labelled, read_test_files

    registry, options = open_registry(), o.read_options_from(context)
    version = registry.resolve(reference)
    model, lineage = registry.load(version), read_lineage(registry.folder(version))
    labelling = lineage.labelling
    if label and label != labelling.columns:  # other columns may be written in another way
        labelling = Labelling(
            label,
            class_names=labelling.class_names,
            separator=None,
            multilabel=model.multilabel,
            vectors=None,
            blank_is_zero=None,
        )
    if label_separator:
        labelling = replace(labelling, separator=label_separator)
    for file in files:
        test = read_test_files([file], model.inputs, labelling, model.classes, options)
        for each in test.notes:
            note(each)
        if learned := int(np.isin(test.data.keys, lineage.learned_keys).sum()):
            note(f"The model learned from {learned:,} of these rows, so its score is too high.")
        scores = all_scores(predict_labelled(model, test.data, lineage.positive))
        metric, score, rows = lineage.metric, scores["metrics"][lineage.metric], len(test.data)
        if as_json:
            subject = {"name": version.name, "version": version.number, "file": test.name}
            figures = {"rows": rows, "metric": metric, "score": score} | scores
            show_json(subject | figures | {"read": asdict(test.summary)})
            continue
        show(f"{test.name}: {metric} {format_score(metric, score)} on {rows:,} rows", style="bold")
        show(", ".join(f"{name} {format_score(name, v)}" for name, v in scores["metrics"].items()))
        show_table(
            ["Class", "Precision", "Recall", "F1", "Rows"],
            [
                (name, *(f"{each[key]:.1%}" for key in ("precision", "recall", "f1")), each["rows"])
                for name, each in scores["classes"].items()
            ],
        )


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
    from textmill.reports.data_report import data_report
    from textmill.store.tracking import start_run

    job, registry = o.job_from(context, source), open_registry()
    output = output or Path(f"{job.name}-data.html")
    check_output(output, [*job_files(job, source), *store_files(registry.store)])
    table, lineage = read_job_data(job), None
    if champion := registry.champion(job.name):
        with suppress(TextmillError):  # `train` does without a champion whose files are lost, too
            lineage = read_lineage(registry.folder(champion))
    usable, validation = validate(table, job, lineage)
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

"""The `train` command."""

from dataclasses import asdict
from typing import Annotated

from typer import Context, Option

from textmill.cli import options as o
from textmill.cli.data import LabelSeparator
from textmill.cli.tables import show_json, show_table
from textmill.system.terminal import show, tell
from textmill.training.results import TrainResult


@o.with_layout_flags
def train(
    context: Context,
    source: o.Source,
    data: o.Data = None,
    text: o.Text = None,
    label: o.Label = None,
    label_separator: LabelSeparator = None,
    feature: o.Feature = None,
    name: o.ModelName = None,
    test: Annotated[
        list[str] | None,
        Option(help="Score on this file, and train on all of DATA.", metavar="FILE"),
    ] = None,
    classes: Annotated[
        str | None,
        Option(help="The classes: `name` or `name: what it means` on each line.", metavar="FILE"),
    ] = None,
    unlabelled: Annotated[
        list[str] | None,
        Option(help="More texts to learn from, with no labels. Repeatable.", metavar="FILE"),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            help="macro_f1 (default), accuracy, macro_recall, roc_auc, average_precision, log_loss."
        ),
    ] = None,
    min_precision: Annotated[
        float | None,
        Option(help="Withhold answers until this share of those given is right.", metavar="P"),
    ] = None,
    reject_unfamiliar: Annotated[
        float | None,
        Option(help="Withhold for texts as strange as this share of yours.", metavar="SHARE"),
    ] = None,
    preset: Annotated[
        str | None, Option(help="fast (30 s), balanced (300 s, the default) or best (1,200 s).")
    ] = None,
    budget: Annotated[
        float | None, Option(help="Time for features, search and the final fit.", metavar="SECONDS")
    ] = None,
    trials: Annotated[
        int | None,
        Option(help="Number of trials. With no --budget, the run repeats exactly.", metavar="N"),
    ] = None,
    max_latency_ms: Annotated[
        float | None, Option(help="Limit on the time to predict one text.", metavar="MS")
    ] = None,
    seed: Annotated[
        int | None, Option(help="Seed of the search. It does not affect the split.", metavar="N")
    ] = None,
    encoder: Annotated[
        str | None,
        Option(help="A Hugging Face model or a folder, in place of the preset's.", metavar="MODEL"),
    ] = None,
    id: o.Id = None,
    cluster: Annotated[
        str | None, Option(help="A Dask scheduler to run trials on.", metavar="ADDRESS")
    ] = None,
    accept_changes: Annotated[
        bool,
        Option("--accept-changes", help="Confirm that large changes in the data are intended."),
    ] = False,
    no_promote: Annotated[
        bool,
        Option("--no-promote", help="Leave a model that passes the gate as NAME@challenger."),
    ] = False,
    force: Annotated[bool, Option("--force", help="Train even if nothing has changed.")] = False,
    assignments: o.Set = None,
    as_json: o.Json = False,
) -> None:
    """Validate, tune, register, and promote the model if it passes the gate."""
    from textmill.orchestration.launch import run_flow

    job = o.job_from(context, source)  # each flag above is the job's key of the same name
    tell(f"Training {job.name}. Once the search has begun, Ctrl-C keeps the best so far.")
    result: TrainResult = run_flow("train", job)
    if as_json:
        show_json(asdict(result))
    else:
        _summarise(result)


def _summarise(result: TrainResult) -> None:
    from textmill.evaluation.metrics import describe_score, format_score

    def score(value: float | None) -> str:
        return format_score(result.metric, value)

    if result.version is None:
        show(result.reason)
        return
    scored = describe_score(result.metric, result.score, result.scored_rows, result.cross_validated)
    if result.low is not None:
        scored += f" (95% interval {score(result.low)} to {score(result.high)})"
    show(f"{result.name} version {result.version}: {scored}", style="bold")
    if result.answered:
        show(str(result.answered), style="bold")
    taught = f", trained on {result.training_rows:,} rows" if result.training_rows else ""
    trials = f" Trials: {result.trials}." if result.trials else ""
    show(f"The model is {result.description}{taught}.{trials}")
    if result.stored_labels:
        show(f"It used {result.stored_labels:,} stored label{'s' * (result.stored_labels > 1)}.")
    if len(result.standings) > 1:
        rows = [
            (
                each.name + (" *" if each.chosen else ""),
                score(each.validation_score),
                *([score(each.score)] if result.held_out_rows else []),
                f"{each.latency_ms:.2f} ms",
                f"{each.megabytes:.1f} MB",
            )
            for each in result.standings
        ]
        scores = ["Validation", "Held out"] if result.held_out_rows else ["Validation"]
        show_table(["Model (* chosen)", *scores, "Latency", "Size"], rows)
    outcome = "Promoted to champion." if result.promoted else "Not promoted."
    passed = result.promoted or result.waiting
    show(f"{outcome} {result.reason}", style="green" if passed else "yellow")
    show(f"Report: {result.report}")
    reference = result.name if result.promoted else f"{result.name}/{result.version}"
    show(f'Next: textmill predict {reference} "some text"', style="bold")

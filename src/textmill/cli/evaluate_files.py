"""`textmill evaluate`. It is apart from the command's flags because it imports pandas."""

from dataclasses import asdict, replace

import numpy as np

from textmill.api import open_registry
from textmill.cli.tables import short_cell, show_json, show_table
from textmill.config.job import Metric
from textmill.config.reading import ReadOptions
from textmill.data.column_names import match_column
from textmill.data.labels import Labelling
from textmill.data.lineage import read_lineage
from textmill.evaluation.intervals import Answered, estimate
from textmill.evaluation.metrics import format_score
from textmill.evaluation.scoring import all_scores, predict_labelled, read_test_files
from textmill.evaluation.slices import MOST_GROUPS, SMALL_GROUP, ColumnScores, score_groups
from textmill.system.terminal import note, show

_SHOWN_GROUPS = 40


def evaluate_files(
    reference: str,
    files: list[str],
    by: list[str],
    label: list[str] | None,
    separator: str | None,
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Print a model's scores on each file: overall, by class, and by the groups of `by` columns."""
    registry = open_registry()
    version = registry.resolve(reference)
    model, lineage = registry.load(version), read_lineage(registry.folder(version))
    labelling = with_label_flags(lineage.labelling, model.multilabel, label, separator)
    metric, needed = lineage.metric, model.inputs.names + labelling.sources
    by = list(dict.fromkeys(match_column(name, needed) or name for name in by))
    for file in files:
        test = read_test_files([file], model.inputs, labelling, model.classes, options, by)
        data = test.data
        for each in test.notes:
            note(each)
        if learned := int(np.isin(data.keys, lineage.learned_keys).sum()):
            note(f"The model learned from {learned:,} of these rows, so its score is too high.")
        predictions = predict_labelled(model, data, lineage.positive)
        scores, overall = all_scores(predictions), estimate(predictions, metric, data.keys)
        answered = Answered.of(predictions, data.keys)
        slices = [score_groups(predictions, data.table, name, metric, data.keys) for name in by]
        if as_json:
            subject = {"name": version.name, "version": version.number, "file": test.name}
            figures = {"rows": len(data), "metric": metric, **asdict(overall), **scores}
            figures |= {"answered": answered and asdict(answered), "slices": [*map(asdict, slices)]}
            show_json(subject | figures | {"read": asdict(test.summary)})
            continue
        score = f"{metric} {format_score(metric, overall.score)} on {len(data):,} rows"
        show(f"{test.name}: {score} (95% interval {overall.interval(metric)})", style="bold")
        if answered:
            show(f"{answered} The other figures count withheld answers as if they were given.")
        show(", ".join(f"{name} {format_score(name, v)}" for name, v in scores["metrics"].items()))
        show_table(
            ["Class", "Precision", "Recall", "F1", "Rows"],
            [
                (name, *(f"{each[key]:.1%}" for key in ("precision", "recall", "f1")), each["rows"])
                for name, each in scores["classes"].items()
            ],
        )
        for column in slices:
            show_groups(column, metric)


def with_label_flags(
    labelling: Labelling, multilabel: bool, label: list[str] | None, separator: str | None
) -> Labelling:
    """A version's way of reading labels, changed by `--label` and `--label-separator`."""
    if label and label != labelling.columns:  # other columns may be written in another way
        labelling = Labelling(
            label,
            class_names=labelling.class_names,
            separator=None,
            multilabel=multilabel,
            vectors=None,
            blank_is_zero=None,
        )
    return replace(labelling, separator=separator) if separator else labelling


def show_groups(scores: ColumnScores, metric: Metric) -> None:
    shown = scores.groups[:_SHOWN_GROUPS]
    headings = ["Group", "Rows", metric, "95% interval"]
    rows = [
        [short_cell(g.name), f"{g.rows:,}", format_score(metric, g.score), g.interval(metric)]
        for g in shown
    ]
    if shown[0].answered:
        headings += ["Answered", "Precision"]
        for row, answered in zip(rows, filter(None, (g.answered for g in shown)), strict=True):
            row += [f"{answered.share:.1%}", format_score("precision", answered.precision)]
    elif metric != "accuracy":
        headings.append("accuracy")
        for row, group in zip(rows, shown, strict=True):
            row.append(f"{group.accuracy:.1%}")
    order = "weakest" if shown[0].rows >= SMALL_GROUP else "largest"
    show(f"\nBy {scores.column}, {order} first", style="bold")
    show_table(headings, rows)
    if shown[0].rows >= SMALL_GROUP > shown[-1].rows:
        show(f"Groups of under {SMALL_GROUP} rows come last.")
    if more := len(scores.groups) - len(shown):
        show(f"--json also gives the other {more:,}.")
    if scores.groups_left_out:
        total = MOST_GROUPS + scores.groups_left_out
        note(f"Only the largest {MOST_GROUPS:,} of the {total:,} groups were scored.")

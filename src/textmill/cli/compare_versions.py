"""`textmill compare`. It is apart from the command's flags because it imports pandas."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from textmill.api import open_registry, store_files
from textmill.cli.evaluate_files import with_label_flags
from textmill.cli.tables import short_cell, show_json, show_table
from textmill.config.reading import ReadOptions
from textmill.data.labels import LabelSet
from textmill.data.output_files import check_output, source_files
from textmill.data.roles import require_columns
from textmill.data.rows import RowInfo
from textmill.data.source_info import source_info
from textmill.data.writing import write_chunks
from textmill.errors import InputError
from textmill.evaluation.differences import (
    Comparison,
    describe_difference,
    differing_table,
    summarise,
)
from textmill.evaluation.metrics import format_score
from textmill.evaluation.side_by_side import SideBySide, run_side_by_side
from textmill.monitoring.shadow_comparison import ShadowTraffic, load_version
from textmill.system.terminal import note, show, tell

_SHOWN_ROWS = 10


def compare_versions(
    references: list[str],
    source: str,
    label: list[str] | None,
    separator: str | None,
    options: ReadOptions,
    output: Path | None,
    as_json: bool,
) -> None:
    """Print how two versions differ on a file, and write the differing rows to `output`."""
    registry = open_registry()
    if output:
        check_output(output, [*source_files(source), *store_files(registry.store)])
    versions = [load_version(registry, registry.resolve(each)) for each in references]
    # The second version's way of reading labels is tried first, unless only the first takes lists.
    first, second = versions
    order = versions if first.model.multilabel and not second.model.multilabel else [second, first]
    labellings = [
        with_label_flags(each.lineage.labelling, each.model.multilabel, label, separator)
        for each in order
    ]
    both = run_side_by_side(versions, source, labellings, options)
    if not len(both.labelled):
        require_columns(both.table, label or [], both.name)
    result = summarise(both)
    for each in both.notes:
        note(each)
    for scores in (result.first, result.second):
        if learned := scores.learned_rows:
            effect = ", so its score is too high" if result.labelled_rows else ""
            note(f"{scores.version} learned from {learned:,} of these rows{effect}.")
    if output:
        tell(f"Wrote {write_chunks([differing_table(both)], output):,} rows to {output}.")
    if as_json:
        show_json(asdict(result))
        return
    _show_agreement(result)
    _show_scores(result, any(each.model.withholding for each in versions), {})
    _show_rows(both, has_output=output is not None)


def compare_shadow(references: list[str], output: Path | None, as_json: bool) -> None:
    """Print how two versions differ on the traffic that one has served and the other shadowed."""
    registry = open_registry()
    first, second = map(registry.resolve, references)
    if str(first) == str(second):
        raise InputError(
            f"{references[0]} and {references[1]} are the same version, {first}. "
            f"`textmill models {first.name}` lists the others."
        )
    traffic = ShadowTraffic.find(registry, first, second)
    if not (traffic := traffic or ShadowTraffic.find(registry, second, first)):
        raise InputError(
            f"{second} has not shadowed any request to {first} yet. Give a file to compare them "
            "on, or send requests to this server: "
            f"textmill serve {references[0]} --shadow {references[1]}"
        )
    if output:
        check_output(output, [*traffic.logs.paths, *store_files(registry.store)])
    result, both = traffic.comparison(), traffic.differing_rows()
    for each in traffic.notes:
        note(each)
    if output and not both:
        raise InputError("No row on which they differ is in a prediction log.")
    if output and both:
        tell(f"Wrote {write_chunks([differing_table(both)], output):,} rows to {output}.")
    if as_json:
        show_json(asdict(result))
        return
    _show_agreement(result)
    latencies = (result.first_latency_ms, result.second_latency_ms)
    cells = ["n/a" if each is None else f"{each:.2f} ms" for each in latencies]
    withholds = bool(result.labelled_rows and any(v.model.withholding for v in traffic.versions))
    _show_scores(result, withholds, {"Median time for a row": cells})
    if both:
        _show_rows(both, has_output=output is not None)


def _show_agreement(result: Comparison) -> None:
    show(
        f"{result.file}: {result.first.version} and {result.second.version} agree on "
        f"{result.agreement:.1%} of {result.rows:,} rows, and differ on {result.differing_rows:,}",
        style="bold",
    )


def _show_scores(result: Comparison, withholds: bool, rows: dict[str, list[str]]) -> None:
    """Print a table of the scores, after any `rows` that are given, and then the verdict."""
    pair, metric = (result.first, result.second), result.metric
    if result.labelled_rows:
        rows[metric] = [format_score(metric, each.score) for each in pair]
        rows["accuracy"] = [format_score("accuracy", each.accuracy) for each in pair]
        rows["Rows that only it answers rightly"] = [f"{each.only_right:,}" for each in pair]
    if withholds:
        rows["Share answered"] = [f"{each.share_answered:.1%}" for each in pair]
    if withholds and result.labelled_rows:
        rows["Precision of its answers"] = [
            each.answered.describe_precision() if each.answered else accuracy
            for each, accuracy in zip(pair, rows["accuracy"], strict=True)
        ]
    if rows:
        headings = ["", *(each.version for each in pair)]
        show_table(headings, [(name, *cells) for name, cells in rows.items()])
    if result.labelled_rows:
        show(describe_difference(result), style="bold")
    if withholds and result.labelled_rows:
        show("The scores count withheld answers as if they were given.")


def _show_rows(both: SideBySide, has_output: bool) -> None:
    """Print the differing rows of which both versions are surest."""
    if not len(both.differing):
        return
    first, second = both.sides
    sureness = np.minimum(first.confidence, second.confidence)[both.differing]
    rows = both.differing[np.argsort(-sureness, kind="stable")[:_SHOWN_ROWS]].tolist()
    info = RowInfo.of(both.table, source_info(both.table))
    show("\nRows on which they differ, the most confident first", style="bold")
    for row in rows:
        answers = [f"{side.version.name}: {_classes(side.answers[row])}" for side in both.sides]
        if both.labels[row] is not None:
            answers.append(f"label: {_classes(both.labels[row])}")
        show(f"{short_cell(info.name(row), 100)}: {short_cell(second.texts[row], 160)}")
        show("    " + "   ".join(answers), style="dim")
    if len(rows) < len(both.differing) and not has_output:
        show(f"--output FILE writes all {len(both.differing):,}.")


def _classes(labels: LabelSet | None) -> str:
    return "(withheld)" if labels is None else short_cell(", ".join(labels)) or "(none)"

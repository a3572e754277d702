"""`textmill predict --input`. It is apart from `predict` because it imports pandas."""

import io
import sys
from pathlib import Path

from textmill.api import load, model_files
from textmill.cli.tables import show_json_lines
from textmill.config.reading import ReadOptions
from textmill.data.output_files import check_output, source_files
from textmill.data.writing import write_chunks, write_csv
from textmill.exporting.folder import find_source
from textmill.models.batch_scoring import FileScorer, is_nested
from textmill.system.environment import by_reference
from textmill.system.install import require_full_install
from textmill.system.terminal import printable, tell


def save_predictions(
    reference: str,
    source: str,
    output: Path,
    options: ReadOptions,
    cluster: str | None,
    explain: bool,
) -> None:
    """Score a file, here or on a Dask cluster, and write the rows and their answers to `output`."""
    check_output(output, [*source_files(source), *model_files(find_source(reference))])
    if cluster:
        require_full_install("--cluster")
        from textmill.orchestration.launch import run_flow

        # Prefect displays a flow's parameters, so any password is passed in the environment.
        source = by_reference(source, "TEXTMILL_INPUT")
        cluster = by_reference(cluster, "TEXTMILL_SCHEDULER")
        rows = run_flow("score", reference, source, str(output), options, cluster, explain)
    else:
        scorer, nested = FileScorer(load(reference), options, explain), is_nested(output.name)
        chunks = (scorer.scored(chunk, nested=nested) for chunk in scorer.chunks(source, tell))
        rows = write_chunks(chunks, output)
    tell(f"Wrote {rows:,} rows to {output}.")


def print_predictions(
    reference: str, source: str, options: ReadOptions, explain: bool, as_json: bool
) -> None:
    """Score a file, and print CSV or JSON Lines."""
    scorer = FileScorer(load(reference), options, explain)
    chunks = scorer.chunks(source, tell)
    if as_json:
        for chunk in chunks:
            show_json_lines(scorer.model.answers(scorer.batch(chunk), explain=explain))
        return
    scored = (scorer.scored(chunk, nested=False) for chunk in chunks)
    if sys.stdout.isatty():
        scored = (
            c.map(lambda cell: printable(str(cell))).rename(columns=printable) for c in scored
        )
    elif isinstance(sys.stdout, io.TextIOWrapper):  # a file or a pipe must get every character
        sys.stdout.reconfigure(encoding="utf-8")
    write_csv(scored, sys.stdout)

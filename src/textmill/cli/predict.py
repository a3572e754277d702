"""`textmill predict`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from textmill.api import load, open_registry, store_files
from textmill.cli import options as o
from textmill.errors import InputError
from textmill.system.environment import by_reference
from textmill.system.terminal import show, tell

if TYPE_CHECKING:
    from textmill.models.batch_scoring import FileScorer
    from textmill.models.model import Answer, Model


@o.with_layout_flags
def predict(
    context: Context,
    reference: o.Reference,
    texts: Annotated[
        list[str] | None,
        Argument(
            help="With none: a prompt, or a text for each line of standard input.",
            metavar="[TEXT]...",
        ),
    ] = None,
    source: Annotated[
        str | None,
        Option("--input", help="A file of any size; - is standard input.", metavar="FILE"),
    ] = None,
    output: Annotated[
        Path | None, Option(help="A .csv, .tsv, .jsonl, .parquet or .xlsx file.", metavar="FILE")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Give the terms and columns that drove each answer.")
    ] = False,
    cluster: Annotated[
        str | None,
        Option(help="Score --input on this Dask scheduler's workers.", metavar="ADDRESS"),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Classify texts or a file."""
    if texts and source:
        raise InputError("Give texts or --input, not both.")
    if output and not source:
        raise InputError("--output needs --input. To save answers for texts, redirect --json.")
    if not texts:
        _check_output(source, output)
    if cluster:
        if not (source and output):
            raise InputError("--cluster needs --input and --output.")
        from textmill.orchestration.launch import run_flow

        options = o.read_options_from(context)
        # Prefect shows a flow's parameters.
        source = by_reference(source, "TEXTMILL_INPUT")
        cluster = by_reference(cluster, "TEXTMILL_SCHEDULER")
        rows = run_flow("score", reference, source, str(output), options, cluster, explain)
        return tell(f"Wrote {rows:,} rows to {output}.")
    model = load(reference)
    if source:
        from textmill.models.batch_scoring import FileScorer

        _predict_file(
            FileScorer(model, o.read_options_from(context), explain), source, output, as_json
        )
    elif texts:
        _predict_texts(model, texts, explain, as_json)
    elif sys.stdin.isatty():
        tell("Type a text and press Enter. Ctrl-D ends.")
        while (text := _ask()) is not None:
            _predict_texts(model, [text], explain, as_json)
    else:
        while lines := sys.stdin.readlines(1_000_000):
            _predict_texts(model, [line.rstrip("\r\n") for line in lines], explain, as_json)


def _check_output(source: str | None, output: Path | None) -> None:
    from textmill.data.output_files import check_output, source_files

    with suppress(OSError):  # a caller has replaced standard output with an object
        inputs = [*source_files(source or "-"), *store_files(open_registry().store)]
        check_output(output or sys.stdout.fileno(), inputs)


def _ask() -> str | None:
    try:
        return input("> ")
    except (EOFError, KeyboardInterrupt):
        return None


def _predict_texts(model: "Model", texts: list[str], explain: bool, as_json: bool) -> None:
    answers = model.answers(model.inputs.batch(texts), explain=explain)
    if as_json:
        return _print_json_lines(answers)
    for answer in answers:
        chosen = answer["labels"] if model.multilabel else [answer["label"]]
        scored = [f"{label} ({answer['scores'][label]:.0%})" for label in chosen]
        show(", ".join(scored).replace("\n", "\\n") or "(no label)", style="bold")
        for reason in answer.get("explanation", []):
            cause = reason["term"] if "term" in reason else f"column {reason['column']}"
            show(f"  {reason['weight']:+6.2f}  {cause}")


def _predict_file(scorer: "FileScorer", source: str, output: Path | None, as_json: bool) -> None:
    from textmill.data.writing import write_chunks, write_csv
    from textmill.models.batch_scoring import is_nested

    chunks = scorer.chunks(source, tell)
    if output:
        scored = (scorer.scored(chunk, nested=is_nested(output.name)) for chunk in chunks)
        tell(f"Wrote {write_chunks(scored, output):,} rows to {output}.")
    elif as_json:
        for chunk in chunks:
            _print_json_lines(scorer.model.answers(scorer.batch(chunk), explain=scorer.explain))
    else:
        from textmill.system.terminal import printable

        scored = (scorer.scored(chunk, nested=False) for chunk in chunks)
        if sys.stdout.isatty():
            scored = (
                c.map(lambda cell: printable(str(cell))).rename(columns=printable) for c in scored
            )
        write_csv(scored, sys.stdout)


def _print_json_lines(answers: list["Answer"]) -> None:
    import orjson

    sys.stdout.buffer.write(b"".join(orjson.dumps(answer) + b"\n" for answer in answers))
    sys.stdout.buffer.flush()

"""`textmill predict`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from textmill.api import load
from textmill.cli import options as o
from textmill.cli.tables import show_json_lines
from textmill.errors import InputError
from textmill.system.terminal import show, tell

if TYPE_CHECKING:
    from textmill.models.model import Answer, Model


@o.with_layout_flags
def predict(
    context: Context,
    reference: Annotated[
        str,
        Argument(
            help="NAME (its champion), NAME@alias, NAME/3 or an exported folder.", metavar="NAME"
        ),
    ],
    texts: Annotated[
        list[str] | None,
        Argument(
            help="If none is given, each line of standard input is a text.",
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
        bool, Option("--explain", help="Show the words and columns behind each answer.")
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
    if cluster and not output:
        raise InputError("--cluster needs --input and --output.")
    if source:
        from textmill.cli.predict_file import print_predictions, save_predictions

        options = o.read_options_from(context)
        if output:
            return save_predictions(reference, source, output, options, cluster, explain)
        _check_standard_output(source)
        return print_predictions(reference, source, options, explain, as_json)
    model = load(reference)
    if texts:
        _predict_texts(model, texts, explain, as_json)
    elif sys.stdin.isatty():
        tell("Type a text and press Enter. Ctrl-D ends.")
        while (text := _ask()) is not None:
            _predict_texts(model, [text], explain, as_json)
    else:
        _check_standard_output("-")
        while lines := _read_lines():
            _predict_texts(model, [line.rstrip("\r\n") for line in lines], explain, as_json)


def _check_standard_output(source: str) -> None:
    """Refuse `--input a.csv >> a.csv`, which would read its own answers without end."""
    from textmill.data.output_files import check_output, source_files

    with suppress(OSError):  # a Python caller has replaced standard output
        check_output(sys.stdout.fileno(), source_files(source))


def _read_lines() -> list[str]:
    try:
        return sys.stdin.readlines(1_000_000)
    except UnicodeDecodeError as error:
        raise InputError(
            f"Standard input is not {error.encoding} text. "
            "To name its encoding, give: --input - --header 0 --encoding NAME"
        ) from None


def _ask() -> str | None:
    try:
        return input("> ")
    except (EOFError, KeyboardInterrupt):
        return None


def _headline(answer: "Answer") -> str:
    """The labels with their scores, or why there is none."""
    if "withheld" in answer:
        return f"(withheld: {answer['withheld']})"
    chosen = answer["labels"] if "labels" in answer else [answer["label"]]
    return ", ".join(f"{label} ({answer['scores'][label]:.0%})" for label in chosen) or "(no label)"


def _predict_texts(model: "Model", texts: list[str], explain: bool, as_json: bool) -> None:
    answers = model.answers(model.inputs.batch(texts), explain=explain)
    if as_json:
        return show_json_lines(answers)
    for answer in answers:
        show(_headline(answer).replace("\n", "\\n"), style="bold")
        for reason in answer.get("explanation", []):
            cause = reason["term"] if "term" in reason else f"column {reason['column']}"
            side = "for" if reason["weight"] > 0 else "against"
            # Only then does the headline not say which class is explained.
            about = "" if answer.get("label") else f"  ({side} {reason['label']!r})"
            show(f"  {reason['weight']:+6.2f}  {cause}{about}")

"""The card of an exported model: a short Markdown page for the people who will use it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from textmill import parts
from textmill.evaluation.metrics import format_score
from textmill.exporting.folder import extra_modules
from textmill.models.model import Model
from textmill.neural.encoder import Encoder
from textmill.promotion import tags
from textmill.store.text import as_markdown
from textmill.store.version import Version
from textmill.system.install import LIGHT_EXTRAS, release
from textmill.system.terminal import printable

# The default encoders' licences, from their pages on Hugging Face. Others are looked up.
_LICENCES = {
    "intfloat/e5-base-v2": "mit",
    "intfloat/e5-small-v2": "mit",
    "sentence-transformers/all-MiniLM-L6-v2": "apache-2.0",
    "sentence-transformers/all-mpnet-base-v2": "apache-2.0",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "apache-2.0",
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": "apache-2.0",
}
_HUB_SECONDS = 4


def model_card(model: Model, version: Version, scores: Mapping[str, Any]) -> str:
    """The card. `scores` are those of the version's run, and are empty if it has none."""
    sections = [
        _introduction(model, version),
        _usage(model),
        _inputs(model),
        _scores(version, scores),
        _classes(model, scores.get("classes", {})),
        _encoders(model),
    ]
    return "\n\n".join(paragraph for section in sections for paragraph in section) + "\n"


def _introduction(model: Model, version: Version) -> list[str]:
    gives = "any number" if model.multilabel else "one"
    text = f"This model gives a text {gives} of {len(model.classes):,} classes."
    if "model" in version.tags:
        text += f" It is {_text(version.tags['model'])}."
    if "training_rows" in version.tags:
        text += f" It learned from {_rows(version.tags['training_rows'], 'labelled')}."
    if model.withholding:
        text += " When it is not sure, it gives no label."
    return [
        f"# {_text(version.name)}, version {version.number}",
        text,
        f"It was trained on {version.created:%Y-%m-%d}, and exported by textmill {release()}. "
        "Exporting to this folder again rewrites this page.",
    ]


def _usage(model: Model) -> list[str]:
    extras = sorted(LIGHT_EXTRAS[module] for module in extra_modules(model))
    light = f"'./light[{','.join(extras)}]'" if extras else "./light"
    return [
        "## Use",
        f"It needs textmill {release()} or later, and no store or network. The light install is "
        f"enough: in a checkout of textmill, run `pip install {light}`.",
        '```python\nimport textmill\n\nmodel = textmill.load("path/to/this/folder")\n'
        'model.predict(["a text"])\n```',
        '```sh\npython -m textmill predict path/to/this/folder "a text"\n'
        "python -m textmill serve path/to/this/folder\n```",
    ]


def _inputs(model: Model) -> list[str]:
    columns = dict.fromkeys(model.inputs.text, "text") | dict(model.inputs.features)
    return ["## Inputs", _table(["Column", "Kind"], columns.items())]


def _scores(version: Version, scores: Mapping[str, Any]) -> list[str]:
    metrics = scores.get("metrics") or {version.metric: version.score}
    rows = [(name, format_score(name, n)) for name, n in metrics.items() if n is not None]
    if not rows:
        return ["## Scores", "It has not been scored."]
    count = version.tags.get(tags.SCORED_ROWS, "")
    where = f"on {_rows(count, 'held-out')}"
    if version.tags.get(tags.CROSS_VALIDATED) == "True":
        where = f"in cross-validation on {_rows(count, 'training')}"
    section = ["## Scores", f"These are its scores {where}.", _table(["Metric", "Score"], rows)]
    if (answered := scores.get("answered")) and answered["precision"] is not None:
        section.append(
            f"It answers {answered['share']:.1%} of those rows, and {answered['precision']:.1%} of "
            "its answers are right. The tables count withheld answers as if they were given."
        )
    return section


def _classes(model: Model, scores: Mapping[str, Mapping[str, Any]]) -> list[str]:
    def row(label: str) -> list[object]:
        figures = scores.get(label, {})
        rows = figures.get("rows", 0)
        shares = (figures[name] if rows else None for name in ("precision", "recall", "f1"))
        return [label, *(format_score("f1", share) for share in shares), f"{rows:,}"]

    if not any(figures["rows"] for figures in scores.values()):
        return ["## Classes", _table(["Class"], ([label] for label in model.classes))]
    headings = ["Class", "Precision", "Recall", "F1", "Rows scored"]
    return ["## Classes", _table(headings, map(row, model.classes))]


def _encoders(model: Model) -> list[str]:
    encoders = {part.name: part for part in parts.walk(model) if isinstance(part, Encoder)}
    if not encoders:
        return ["## Encoder", "It holds no pretrained encoder."]
    rows = [(e.redacted().name, e.revision[:12], _licence(e)) for e in encoders.values()]
    return [
        "## Encoder",
        "The folder holds weights that are derived from each encoder below. Its licence applies "
        "to them.",
        _table(["Encoder", "Revision", "Licence"], rows),
    ]


def _licence(encoder: Encoder) -> str:
    """The licence that the encoder's own card names, in its folder or on Hugging Face."""
    import huggingface_hub as hub

    licence = _LICENCES.get(encoder.name)
    with suppress(Exception):  # with no card or no network, the export should still be made
        if encoder.is_local:
            header = hub.metadata_load(Path(encoder.name, "README.md").expanduser())
            licence = header["license"] if header else None
        elif not licence:
            card = hub.model_info(encoder.name, timeout=_HUB_SECONDS).card_data
            licence = card.license if card else None
    return str(licence or "not known: ask its publisher")


def _rows(count: str, kind: str) -> str:
    """`1,200 held-out rows`, from a tag that may be missing or edited."""
    return f"{int(count):,} {kind} rows" if count.isdecimal() else f"{kind} rows"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(value: object) -> str:
    """A value as Markdown on one line. An underscore inside a word needs no escape."""
    words = printable(str(value)).replace("\n", "\\n").split("_")
    plain = all(word[:1].isalnum() and word[-1:].isalnum() for word in words)
    return "_".join(map(as_markdown, words)) if plain else as_markdown("_".join(words))

"""Rasa's NLU training data, as YAML or in the older JSON and Markdown forms."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from textmill.data.cells import as_text
from textmill.data.exports.annotations import objects_in
from textmill.data.formats.json_records import Parser
from textmill.data.sources.files import File
from textmill.data.tables.frames import row_frames
from textmill.errors import InputError

_JSON_START = re.compile(r'\s*\{[^{]*"rasa_nlu_data"\s*:')
# An entity in an example: `[Paris](city)`, `[Paris]{"entity": "city"}` or `[Paris][{...}, {...}]`.
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]+\])")
_LIST_ITEM = re.compile(r"^[ \t]*[-*+][ \t]+(.*\S)", re.MULTILINE)


def recognises(file: File) -> bool:
    """Whether the file is YAML, Markdown with intents, or JSON under `rasa_nlu_data`."""
    lines = file.first_lines()
    if file.suffix == ".md":
        return any(line.startswith("## intent:") for line in lines)
    return file.suffix in (".yml", ".yaml") or _JSON_START.match("".join(lines)) is not None


def read(file: File) -> Iterator[pd.DataFrame]:
    """A row for each example, labelled with its intent. Synonyms and lookup tables are not rows."""
    file.reading.format, file.reading.defines_columns = "Rasa", True
    examples = {".yml": _from_yaml, ".yaml": _from_yaml, ".md": _from_markdown}
    pairs = examples.get(file.suffix, _from_json)(file)
    rows = ([as_text(text), as_text(intent)] for text, intent in pairs)
    return row_frames(enumerate(rows, 1), ["text", "label"], file.reading.chunk_rows)


def _from_json(file: File) -> Iterator[tuple[Any, Any]]:
    with file.text() as text:
        parser = Parser(text, file.name)
        parser.next_character()
        data = parser.value().get("rasa_nlu_data")
    for example in objects_in(data.get("common_examples") if isinstance(data, dict) else None):
        yield example.get("text"), example.get("intent")


def _from_yaml(file: File) -> Iterator[tuple[Any, Any]]:
    import yaml

    try:
        # BaseLoader keeps every value a string, so that the intent `no` is not False.
        document = yaml.load("".join(file.lines()), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid YAML: {error}") from None
    if not isinstance(document, dict) or not document.keys() & {"nlu", "stories", "rules"}:
        raise InputError(f"{file.name} has no `nlu` key. Only Rasa's NLU data is read from YAML.")
    for section in objects_in(document.get("nlu")):  # a project's stories and rules have no rows
        if isinstance(intent := section.get("intent"), str):
            examples = section.get("examples", [])
            for example in _LIST_ITEM.findall(examples) if isinstance(examples, str) else examples:
                text = example.get("text") if isinstance(example, dict) else example
                if isinstance(text, str):
                    yield _ENTITY.sub(r"\1", text.strip()), intent


def _from_markdown(file: File) -> Iterator[tuple[Any, Any]]:
    intent = None
    for line in file.lines():
        if line.startswith("##"):
            kind, _, name = line[2:].partition(":")
            intent = name.strip() if kind.strip() == "intent" else None
        elif intent and (example := _LIST_ITEM.match(line.partition("<!--")[0])):
            yield _ENTITY.sub(r"\1", example[1]), intent

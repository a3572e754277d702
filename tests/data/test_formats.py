"""The contract that every format keeps. A new format adds an entry to SAMPLES."""

import gzip
import json
from random import Random

import pandas as pd
import pytest

from tests.data.saving import delimited, json_lines, save, workbook, zipped
from textmill.config import limits
from textmill.config.reading import ReadOptions
from textmill.data.cells import cell_value
from textmill.data.reading import read_chunks, read_table
from textmill.data.source_info import source_info
from textmill.errors import InputError

ROWS = [
    ['The café lost my "order", twice', "lost"],
    ["null", "lost"],
    ["=1+1 is all I owe 😀", "money"],
    ["007 wants a refund", "money"],
]
TABLE = [["text", "label"], *ROWS]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
FOLDERS = {f"{label}/{n}.txt": f"{text}\n" for n, (text, label) in enumerate(ROWS)}
OPTIONS = ReadOptions()


def each(record):
    return [record(n, text, label) for n, (text, label) in enumerate(ROWS)]


def task(n, text, label):
    result = {"from_name": "topic", "type": "choices", "value": {"choices": [label]}}
    return {"id": n, "data": {"review": text}, "annotations": [{"result": [result]}]}


def flat_task(n, text, label):
    bookkeeping = {"annotator": 1, "annotation_id": n, "lead_time": 1.5}
    return {"review": text, "id": n, "topic": label} | bookkeeping


def cats(label):
    return {"lost": label == "lost", "money": label == "money"}


def nested_record(n, text, label):
    return {"id": n, "fields": {"body": text}, "responses": {"topic": [{"value": label}]}}


def flat_record(n, text, label):
    return {"id": n, "body": text, "topic.responses": [label], "topic.responses.users": ["u"]}


def feedback_record(n, text, label):
    suggestion = {"topic-suggestion": "other", "topic-suggestion-metadata": {"score": 1}}
    return {"body": text, "topic": [{"value": label, "status": "submitted"}]} | suggestion


def paragraph(n, text, label):
    return {"id": n, "paragraphs": [{"raw": text, "cats": [{"label": label, "value": 1}]}]}


# File name: the format's name, and the file's content.
SAMPLES = {
    "a.csv": ("CSV", delimited(TABLE)),
    "unicode.txt": ("TSV", delimited(TABLE, "\t").encode("utf-16")),
    "a.jsonl": ("JSON Lines", json_lines(RECORDS)),
    "array.json": ("JSON", json.dumps(RECORDS, indent=2)),
    "wrapped.json": ("JSON", json.dumps({"count": 4, "tickets": RECORDS}, indent=2)),
    "pandas.json": ("JSON", pd.DataFrame(RECORDS).to_json()),
    "a.parquet": ("Parquet", pd.DataFrame(RECORDS).astype({"label": "category"}).to_parquet()),
    "a.xlsx": (
        "Excel workbook",
        workbook(data=[[f"_x{ord(a[0]):04X}_{a[1:]}", b] for a, b in TABLE]),
    ),
    "fasttext.txt": ("fastText", "".join(f"__label__{b} {a}\n" for a, b in ROWS)),
    "labels-last.train": ("fastText", "".join(f"{a}\t__label__{b}\r\n" for a, b in ROWS)),
    "folders": ("folder of texts", FOLDERS | {".DS_Store": "x", "README.md": "About"}),
    "folders.zip": ("folder of texts", zipped({f"set/{name}": FOLDERS[name] for name in FOLDERS})),
    "parts": ("CSV", {"1.csv": delimited(TABLE[:3]), "2.csv": delimited(TABLE[:1] + ROWS[2:])}),
    "rasa.json": (
        "Rasa",
        json.dumps(
            {"rasa_nlu_data": {"common_examples": each(lambda _, a, b: {"text": a, "intent": b})}}
        ),
    ),
    "nlu.yml": (
        "Rasa",
        "nlu:\n" + "".join(f"- intent: {b}\n  examples: |\n    - {a}\n" for a, b in ROWS),
    ),
    "nlu.md": ("Rasa", "".join(f"## intent:{b}\n- {a}\n\n## synonym:x\n- y\n" for a, b in ROWS)),
    "tasks.json": ("Label Studio JSON", json.dumps(each(task))),
    "min.json": ("Label Studio JSON", json.dumps(each(flat_task))),
    "tasks.csv": ("Label Studio CSV", pd.DataFrame(each(flat_task)).to_csv(index=False)),
    "argilla.json": ("Argilla JSON", json.dumps(each(nested_record))),
    "argilla.parquet": ("Argilla Parquet", pd.DataFrame(each(flat_record)).to_parquet()),
    "feedback.jsonl": ("Argilla JSON Lines", json_lines(each(feedback_record))),
    "argilla1.jsonl": (
        "Argilla JSON Lines",
        json_lines(each(lambda _, a, b: {"text": a, "annotation": b, "annotation_agent": "me"})),
    ),
    "binary.jsonl": ("Prodigy JSON Lines", json_lines(r | {"answer": "accept"} for r in RECORDS)),
    "choice.jsonl": (
        "Prodigy JSON Lines",
        json_lines(each(lambda _, a, b: {"text": a, "accept": [b], "answer": "accept"})),
    ),
    "doccano.jsonl": (
        "doccano JSON Lines",
        json_lines(each(lambda n, a, b: {"id": n, "data": a, "label": [b]})),
    ),
    "cats.jsonl": (
        "spaCy JSON Lines",
        json_lines(each(lambda _, a, b: {"text": a, "cats": cats(b)})),
    ),
    "pairs.json": ("spaCy JSON", json.dumps(each(lambda _, a, b: [a, {"cats": cats(b)}]))),
    "paragraphs.json": ("spaCy JSON", json.dumps(each(paragraph))),
}
SINGLE_FILES = [name for name in SAMPLES if "." in name and not name.endswith(".zip")]


def texts_and_labels(table):
    def only_label(cell):
        value = cell_value(cell)
        if isinstance(value, dict):
            value = [name for name in value if value[name]]
        [label] = value if isinstance(value, list) else [value]
        return label

    table = table.rename(columns=dict.fromkeys(["review", "body", "data"], "text"))
    return [[text, only_label(cell)] for text, cell in table[["text", "label"]].to_numpy()]


@pytest.mark.parametrize("expected", [(), ("text", "label")])
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_rows(read, name, expected):
    table = read(SAMPLES[name][1], name, expected)
    assert texts_and_labels(table) == ROWS
    assert all(isinstance(cell, str) for cell in table.to_numpy().flat)
    info = source_info(table)
    assert (info.format, info.left_out) == (SAMPLES[name][0], {})
    assert len(set(zip(info.row_files(), table.index, strict=True))) == 4


@pytest.mark.parametrize("name", SAMPLES)
def test_prediction_gets_the_same_texts_in_chunks(tmp_path, name):
    source = save(tmp_path / name, SAMPLES[name][1])
    chunks = list(read_chunks(source, OPTIONS, expected=["text"], rows=1))
    assert [chunk["text"].tolist() for chunk in chunks] == [[text] for text, _ in ROWS]


@pytest.mark.parametrize("name", SINGLE_FILES)
def test_a_file_may_be_gzipped_or_zipped(read, name):
    content = SAMPLES[name][1]
    content = content.encode() if isinstance(content, str) else content
    assert texts_and_labels(read(gzip.compress(content), f"{name}.gz")) == ROWS
    archive = zipped({name: content, f"__MACOSX/._{name}": b"\0\5", "LICENSE.txt": "Free"})
    assert texts_and_labels(read(archive, "a.zip")) == ROWS


@pytest.mark.parametrize("limit", [("MAX_TRAINING_BYTES", 60), ("MAX_TRAINING_ROWS", 3)])
@pytest.mark.parametrize("name", SAMPLES)
def test_the_limits_hold_for_training_alone(tmp_path, monkeypatch, name, limit):
    source = save(tmp_path / name, SAMPLES[name][1])
    monkeypatch.setattr(limits, *limit)
    with pytest.raises(InputError, match=f"over the limit of {limit[1]}"):
        read_table(source, OPTIONS)
    assert sum(map(len, read_chunks(source, OPTIONS))) == 4


@pytest.mark.parametrize("name", [*SINGLE_FILES, "folders.zip"])
def test_a_file_cut_short_gives_fewer_rows_or_a_message(read, name):
    content = SAMPLES[name][1]
    for end in range(0, len(content), len(content) // 7):
        try:
            assert len(read(content[:end], name)) <= 4
        except InputError as error:
            assert name in str(error)


def with_odd_value(value, random):
    """JSON in which one value, at any depth, is replaced by one of another type."""
    if isinstance(value, dict | list) and value and random.random() < 0.8:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = with_odd_value(value[key], random)
        return value
    return random.choice([None, 1.5, "odd", [], {}, [None], [[1]], {"a": 1}, [{"a": []}]])


@pytest.mark.parametrize("name", [name for name in SAMPLES if ".json" in name])
def test_a_value_of_the_wrong_type_gives_rows_or_a_message(read, name):
    random, content = Random(0), SAMPLES[name][1]
    for _ in range(10):
        if name.endswith(".jsonl"):
            first, *rest = map(json.loads, content.splitlines())
            odd = json_lines([with_odd_value(first, random), *rest])
        else:
            odd = json.dumps(with_odd_value(json.loads(content), random))
        try:
            table = read(odd, name)
        except InputError as error:
            assert name in str(error) or "export" in str(error)
        else:
            assert all(isinstance(cell, str) for cell in table.to_numpy().flat)

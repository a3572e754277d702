import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textmill.config.reading import ReadOptions
from textmill.data.labels import Labelling
from textmill.data.reading import read_table
from textmill.data.writing import write_chunks, write_csv
from textmill.errors import InputError

SUFFIXES = ["csv", "csv.gz", "tsv", "jsonl", "json", "parquet", "xlsx"]
TEXTS = st.lists(
    st.sampled_from([*"\"',;|\t\n\r \x1b\x00\\aé😀", "null", "_x0041_"]), max_size=8
).map("".join)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(texts=st.lists(TEXTS, min_size=1, max_size=6))
def test_what_is_written_reads_back(tmp_path_factory, suffix, texts):
    if suffix == "tsv":  # tabs on both sides of a line break read as two rows with stray quotes
        texts = [text.replace("\t", " ") for text in texts]
    frame = pd.DataFrame({"id": "007", "text": [f"a{text}" for text in texts], "label": "NA"})
    path = tmp_path_factory.mktemp("out") / f"a.{suffix}"
    assert write_chunks([frame[:1], frame[1:]], path) == len(frame)
    table = read_table(str(path), ReadOptions(), expected=["text"])
    assert table.to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_numbers_lists_and_objects_are_written(tmp_path, suffix):
    first = pd.DataFrame({"score": [-0.25], "labels": [[]], "why": [{"a": 1}]})
    second = pd.DataFrame({"score": [float("nan")], "labels": [["x"]], "why": [{"b": 2}]})
    write_chunks([first, second], path := tmp_path / f"a.{suffix}")
    rows = read_table(str(path), ReadOptions(), expected=["score"]).to_numpy().tolist()
    assert rows == [["-0.25", "[]", '{"a": 1}'], ["", '["x"]', '{"b": 2}']]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl"])
def test_classes_that_look_like_formulas_read_back_and_a_texts_apostrophe_stays(tmp_path, suffix):
    classes, texts = ["+", "-", "@bob", "=1+1", "-1"], ["'@bob hi", "'+", "'tis", "'", "''="]
    frame = pd.DataFrame({"text": texts, "@bob": classes})
    write_chunks([frame], path := tmp_path / f"a.{suffix}")
    table = read_table(str(path), ReadOptions(), expected=["text", "@bob"])
    assert table["text"].tolist() == texts
    assert Labelling(["@bob"]).read(table, ReadOptions(), []).sets == [(each,) for each in classes]


def test_a_formula_stays_text(tmp_path):
    texts = ["=1+1", "@you", "-1+1", "-1.5", ""]
    frame = pd.DataFrame({"=name": texts})
    write_csv([frame], stream := io.StringIO())
    assert stream.getvalue() == "'=name\n'=1+1\n'@you\n'-1+1\n-1.5\n\"\"\n"
    write_chunks([frame[:4]], tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in cells] == [(t, "s") for t in ["=name", *texts[:4]]]
    write_chunks([frame], tmp_path / "a.json")
    assert [row["=name"] for row in json.loads((tmp_path / "a.json").read_text())] == texts


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, suffix):
    def chunks():
        yield pd.DataFrame({"text": ["a"]})
        raise InputError("bad row")

    path = tmp_path / f"a.{suffix}"
    path.write_text("old")
    with pytest.raises(InputError, match="bad row"):
        write_chunks(chunks(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").touch()
    write_chunks([pd.DataFrame({"text": ["a"]})], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.doc", "must end in"),
        ("missing/a.csv", "cannot be written"),
        ("a.xlsx", "32,767 characters"),
        ("a.csv", r"\['late'\] first appear"),
    ],
)
def test_what_cannot_be_written_whole_is_refused(tmp_path, name, message):
    chunks = [pd.DataFrame({"text": ["a" * 40_000]}), pd.DataFrame({"text": ["b"], "late": ["c"]})]
    with pytest.raises(InputError, match=message):
        write_chunks(chunks, tmp_path / name)

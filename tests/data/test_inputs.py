"""A row is read the same way in training and later, whatever rows come with it."""

import json
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.models_by_hand import fit_model, sample
from textmill import parts
from textmill.config.reading import ReadOptions
from textmill.data.columns.dates import parse_date
from textmill.data.dataframes import save_dataframe
from textmill.data.inputs import Inputs
from textmill.data.reading import as_text_frame, read_table
from textmill.data.writing import write_chunks
from textmill.errors import InputError
from textmill.models.batch_scoring import FileScorer

COMMA = ReadOptions(decimal=",")


def trained_on(kind, *cells, **options):
    table = as_text_frame(pd.DataFrame({"text": "a", "x": pd.Series(cells, dtype=object)}))
    return Inputs.from_table(table, ["text"], {"x": kind}, ReadOptions(**options))


def read(inputs, *cells, **options):
    rows = [{"text": "a", "x": cell} for cell in cells]
    return inputs.batch(rows, ReadOptions(**options)).columns["x"].tolist()


@pytest.mark.parametrize(
    ("inputs", "cell", "value"),
    [
        (trained_on("number", "7", decimal=","), "1.234", 1234),
        (trained_on("number", "1.234", "2,5"), "1.234", 1234),
        (trained_on("number", "1,234.5"), "1,234", 1234),
        (trained_on("number", "1.234"), "1.230", 1.23),
        (trained_on("date", "2024-01-31", date_order="mdy"), "01/02/2024", datetime(2024, 1, 2)),
        (trained_on("date", "01/31/2024"), "01/02/2024", datetime(2024, 1, 2)),
        (trained_on("date", "31/01/2024"), "01/02/2024", datetime(2024, 2, 1)),
    ],
)
def test_the_format_of_training_is_saved(tmp_path, inputs, cell, value):
    parts.save(inputs, tmp_path / "saved")
    assert read(parts.load(Inputs, tmp_path / "saved"), cell) == [value]


def test_each_column_has_its_own_format():
    table = pd.DataFrame({"text": ["a"], "euros": ["2,5"], "dollars": ["2.5"]})
    kinds = {"euros": "number", "dollars": "number"}
    inputs = Inputs.from_table(table, ["text"], kinds, ReadOptions())
    columns = inputs.batch([{"text": "a", "euros": "1.234", "dollars": "1.234"}]).columns
    assert (columns["euros"][0], columns["dollars"][0]) == (1234, 1.234)


def test_a_file_in_another_format_needs_the_option():
    numbers, dates = trained_on("number", "2,5"), trained_on("date", "31/01/2024")
    with pytest.raises(InputError, match=r"'2\.5'.*--decimal"):
        read(numbers, "1.234", "2.5")
    with pytest.raises(InputError, match=r"'01/31/2024'.*--date-order"):
        read(dates, "01/02/2024", "01/31/2024")
    assert read(numbers, "1.234", "2.5", decimal=".") == [1.234, 2.5]
    assert read(dates, "01/02/2024", date_order="mdy") == [datetime(2024, 1, 2)]


def saved_by_0_3_0(folder, kind, date_order=None):
    fields = {"text": ["text"], "features": {"dict": {"x": kind}}, "date_order": date_order}
    manifest = {"format_version": 1, "root": {"part": "inputs", "fields": fields}}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return parts.load(Inputs, folder)


def test_with_no_saved_format_each_cell_must_be_clear(tmp_path):
    numbers, dates = saved_by_0_3_0(tmp_path, "number"), saved_by_0_3_0(tmp_path, "date")
    assert read(numbers, "1,5", "2.5", "1.234,5", 1.234) == [1.5, 2.5, 1234.5, 1.234]
    assert read(numbers, "1.234", "1.230", "12") == [1.234, 1.23, 12]
    for cells in (["1,234"], ["1,234", "2.5"], ["1.234", "2,5"]):
        with pytest.raises(InputError, match="could be a fraction"):
            read(numbers, *cells)
    assert read(dates, "31/01/2024", "01/31/2024") == [datetime(2024, 1, 31)] * 2
    with pytest.raises(InputError, match="day or the month first"):
        read(dates, "31/01/2024", "01/02/2024")
    assert read(saved_by_0_3_0(tmp_path, "date", "mdy"), "01/02/2024") == [datetime(2024, 1, 2)]


def test_a_champion_reads_new_data_as_its_challenger_does():
    champion, challenger = trained_on("number", "2.5"), trained_on("number", "2,5")
    assert read(champion.with_formats_of(challenger), "1.234") == [1234]


VALUES = [1.234, "1.234", 2.5, "2,5", 7, -1.5e-7, 1.5e300]
NUMBERS = [1.234, 1234, 2.5, 2.5, 7, -1.5e-7, 1.5e300]


def test_real_numbers_in_python_ignore_the_decimal_mark():
    inputs = trained_on("number", *VALUES)
    assert read(inputs, *VALUES, Decimal("1.230")) == [*NUMBERS, 1.23]
    for dtype in ("float64", "float32", "Float32", object):
        frame = pd.DataFrame({"text": "a", "x": pd.Series([1.234], dtype=dtype)})
        assert inputs.batch(frame).columns["x"].tolist() == [1.234]


@pytest.mark.parametrize("options", [COMMA, ReadOptions()])
@pytest.mark.parametrize("form", ["jsonl", "xlsx", "parquet", "mixed frame", "frame"])
def test_real_numbers_in_files_ignore_the_decimal_mark(tmp_path, form, options):
    mixed = form not in ("parquet", "frame")
    frame = pd.DataFrame({"text": "a", "x": VALUES if mixed else NUMBERS})
    path = tmp_path / ("a.parquet" if "frame" in form else f"a.{form}")
    if form == "jsonl":
        path.write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    elif form == "xlsx":
        frame.to_excel(path, index=False)
    elif form == "parquet":
        frame.to_parquet(path)
    else:
        save_dataframe(frame, path)
    table = read_table(str(path), options, expected=["text", "x"])
    inputs = Inputs.from_table(table, ["text"], {"x": "number"}, options)
    assert inputs.batch(table).columns["x"].tolist() == NUMBERS


@pytest.mark.parametrize("rows", [["a", {"text": "b"}], [{"text": "b"}, "a"]])
def test_texts_and_rows_cannot_be_mixed(rows):
    with pytest.raises(InputError, match="not a mixture"):
        Inputs(["text"]).batch(rows)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("20240131", datetime(2024, 1, 31)),
        ("2024013113", datetime(2024, 1, 31, 13)),
        ("202401311345", datetime(2024, 1, 31, 13, 45)),
        ("202401311345.0", datetime(2024, 1, 31, 13, 45)),
        ("198501311345", datetime(1985, 1, 31, 13, 45)),
        ("20240131134501", datetime(2024, 1, 31, 13, 45, 1)),
        ("20240131134501999", datetime(2024, 1, 31, 13, 45, 1)),
        ("20240131T1345", datetime(2024, 1, 31, 13, 45)),
        ("946684800", datetime(2000, 1, 1)),
        ("946684800000", datetime(2000, 1, 1)),
        ("1901011200", datetime(2030, 3, 29, 10, 40)),
        ("2147483647", datetime(2038, 1, 19, 3, 14, 7)),
        *[(cell, None) for cell in ("202413311345", "20240131113", "2401311345")],
        *[(cell, None) for cell in ("240131134500", "310120241345", "013120241345")],
    ],
)
def test_dates_without_separators_are_not_unix_times(cell, moment):
    assert parse_date(cell, None) == moment


@pytest.fixture(scope="module")
def model():
    texts, labels = sample()
    rows = [{"text": text, "x": str(len(text))} for text in texts]
    return fit_model(rows, labels, Inputs(["text"], {"x": "number"}, formats={"x": ","}))


TEXTS = st.lists(st.sampled_from([*"\x00\n \u0301\u200dΣİe我😀", "refund", "my order"]), max_size=5)
CELLS = st.sampled_from(["1.234", "1,234", "2,5", "", "12", 1.234, 40, None])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.fixed_dictionaries({"text": TEXTS.map("".join), "x": CELLS}), min_size=2))
def test_an_answer_depends_on_its_row_alone(model, rows):
    alone = np.vstack([model.predict_proba([row]) for row in rows])
    assert_allclose(model.predict_proba(rows), alone, atol=1e-6)
    assert_allclose(model.predict_proba(pd.DataFrame(rows)), alone, atol=1e-6)


def test_a_format_that_defines_the_text_column_suits_any_model(tmp_path):
    model = fit_model(*sample(), Inputs(["body"]))
    (tmp_path / "rows.txt").write_text("__label__a where is it\n__label__b refund me\n")
    scorer = FileScorer(model, ReadOptions())
    (chunk,) = scorer.chunks(str(tmp_path / "rows.txt"), print)
    assert scorer.batch(chunk).texts == ["where is it", "refund me"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_scored_rows_are_read_as_their_input_was(model, tmp_path, suffix):
    scorer, output = FileScorer(model, ReadOptions()), tmp_path / f"scored.{suffix}"
    table = as_text_frame(pd.DataFrame({"text": "a", "x": VALUES}))
    write_chunks([scorer.scored(table, nested=False)], output)
    (chunk,) = scorer.chunks(str(output), print)
    assert scorer.batch(chunk).columns["x"].tolist() == NUMBERS

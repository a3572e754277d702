import stat
from dataclasses import replace

import pytest

from textmill.config.reading import ReadOptions
from textmill.data.inputs import Inputs
from textmill.data.reading import read_table
from textmill.serving.follower import Follower
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import OLDER_FILES, PredictionLog, log_paths


@pytest.fixture
def metrics():
    return Metrics()


@pytest.fixture
def served(registry, metrics):
    return Follower(registry, "tickets", metrics).served


def write(log, served, rows):
    log.add(served, rows, served.model.answers(served.model.inputs.batch(rows)))
    log.flush()


def test_the_reader_gets_back_what_the_model_was_given(served, metrics, tmp_path):
    path = tmp_path / "log.jsonl"
    rows = [
        {"Text": '=1+1\n"\u2028\x85\x1b[31m', "time": 3, "plan": "007", "card": "4111"},
        {"text": "null", "time": None, "plan": "a"},
    ]
    write(PredictionLog(path, metrics.unlogged("m")), served, rows)
    table = read_table(str(path), ReadOptions(), expected=served.model.inputs.names)
    assert (served.model.predict_proba(table) == served.model.predict_proba(rows)).all()
    assert table["text"].tolist() == [rows[0]["Text"], "null"]
    extras = [f"textmill:{key}" for key in ("time", "model", "version", "labels", "scores")]
    assert list(table) == ["text", "time", "plan", *extras]


def test_no_input_column_is_written_over(served, metrics, tmp_path):
    served = replace(served, model=replace(served.model, inputs=Inputs(["textmill:time"])))
    log = PredictionLog(tmp_path / "log.jsonl", metrics.unlogged("m"))
    log.add(served, ["mine"], [{"label": "a"}])
    log.flush()
    table = read_table(str(tmp_path / "log.jsonl"), ReadOptions())
    assert table["textmill:time"].tolist() == ["mine"]


def test_rotation_bounds_the_files_and_keeps_them_private(served, metrics, tmp_path):
    path = tmp_path / "log.jsonl"
    path.touch(0o644)
    log = PredictionLog(log_paths(path, ["m"])["m"], metrics.unlogged("m"), file_bytes=2000)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for number in range(60):
        write(log, served, [str(number)])
    files = [file.stat() for file in tmp_path.glob("log*.jsonl")]
    assert len(files) == OLDER_FILES + 1
    assert all(file.st_size <= 2000 and stat.S_IMODE(file.st_mode) == 0o600 for file in files)
    kept = sorted(read_table(str(tmp_path / "log*.jsonl"), ReadOptions())["text"].astype(int))
    assert kept == list(range(kept[0], 60))


def test_each_of_several_models_has_a_file(tmp_path):
    paths = log_paths(tmp_path / "log.jsonl", ["spam", "spam/3"])
    assert [path.name for path in paths.values()] == ["log-spam.jsonl", "log-spam%2F3.jsonl"]


def test_rows_that_cannot_be_written_are_counted(served, metrics, tmp_path):
    write(PredictionLog(tmp_path, metrics.unlogged("m")), served, ["a", "b"])
    assert b'textmill_unlogged_rows_total{model="m"} 2.0' in metrics.exposition()

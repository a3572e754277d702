import json
import stat
from dataclasses import replace

import pytest

from textmill.config.reading import ReadOptions
from textmill.data.inputs import Inputs
from textmill.data.reading import read_table
from textmill.errors import InputError
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import OLDER_FILES, PredictionLog, log_paths
from textmill.serving.watcher import AliasWatcher

ROW = {"text": "hello", "time": 1.234, "plan": "a"}


@pytest.fixture
def metrics():
    return Metrics()


@pytest.fixture
def loaded(registry, metrics):
    return AliasWatcher(registry, "tickets", metrics).loaded


def write(log, loaded, rows):
    log.add(loaded, rows, loaded.model.answers(loaded.model.inputs.batch(rows)))
    log.flush()


def test_the_reader_gets_back_what_the_model_was_given(loaded, metrics, tmp_path):
    path = tmp_path / "log.jsonl"
    rows = [
        {"Text": '=1+1\n"\u2028\x85\x1b[31m', "time": 3, "plan": "007", "card": "4111"},
        {"text": "null", "time": None, "plan": "a"},
    ]
    write(PredictionLog(path, metrics.unlogged("m")), loaded, rows)
    table = read_table(str(path), ReadOptions(), expected=loaded.model.inputs.names)
    assert (loaded.model.predict_proba(table) == loaded.model.predict_proba(rows)).all()
    assert table["text"].tolist() == [rows[0]["Text"], "null"]
    extras = [f"textmill:{key}" for key in ("time", "model", "version", "labels", "scores")]
    assert list(table) == ["text", "time", "plan", *extras]


def test_no_input_column_is_written_over(loaded, metrics, tmp_path):
    loaded = replace(loaded, model=replace(loaded.model, inputs=Inputs(["textmill:time"])))
    log = PredictionLog(tmp_path / "log.jsonl", metrics.unlogged("m"))
    log.add(loaded, ["mine"], [{"label": "a"}])
    log.flush()
    table = read_table(str(tmp_path / "log.jsonl"), ReadOptions())
    assert table["textmill:time"].tolist() == ["mine"]


def test_rotation_bounds_the_files_and_keeps_them_private(loaded, metrics, tmp_path):
    path = tmp_path / "log.jsonl"
    path.touch(0o644)
    log = PredictionLog(log_paths(path, ["m"])["m"], metrics.unlogged("m"), file_bytes=2000)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for number in range(60):
        write(log, loaded, [str(number)])
    files = [file.stat() for file in tmp_path.glob("log*.jsonl")]
    assert len(files) == OLDER_FILES + 1
    assert all(file.st_size <= 2000 and stat.S_IMODE(file.st_mode) == 0o600 for file in files)
    kept = sorted(read_table(str(tmp_path / "log*.jsonl"), ReadOptions())["text"].astype(int))
    assert kept == list(range(kept[0], 60))


def test_each_of_several_models_has_a_file(tmp_path):
    paths = log_paths(tmp_path / "log.jsonl", ["spam", "spam/3"])
    assert [path.name for path in paths.values()] == ["log-spam.jsonl", "log-spam%2F3.jsonl"]


def test_rows_that_cannot_be_written_are_counted(loaded, metrics, tmp_path):
    write(PredictionLog(tmp_path, metrics.unlogged("m")), loaded, ["a", "b"])
    assert b'textmill_unlogged_rows_total{model="m"} 2.0' in metrics.exposition()


@pytest.mark.parametrize("name", ["seen.jsonl", "seen.2.jsonl"])
def test_a_file_that_is_no_log_is_never_written_over(loaded, metrics, tmp_path, name):
    write(PredictionLog(tmp_path / name, metrics.unlogged("a")), loaded, [ROW])
    assert log_paths(tmp_path / "seen.jsonl", ["a"])
    (tmp_path / name).write_text('{"text": "hello", "label": "ham"}\n')
    with pytest.raises(InputError, match=f"write over .*{name}"):
        log_paths(tmp_path / "seen.jsonl", ["a"])


def test_a_real_number_is_logged_as_a_number(loaded, metrics, tmp_path):
    write(PredictionLog(tmp_path / "log", metrics.unlogged("a")), loaded, [ROW])
    assert json.loads((tmp_path / "log").read_text())["time"] == 1.234

import json
import os
import shutil
import stat
import time
from dataclasses import replace

import pytest

from textmill.config.reading import ReadOptions
from textmill.data.inputs import Inputs
from textmill.data.reading import read_table
from textmill.errors import InputError
from textmill.feedback.log_reader import LogReader
from textmill.serving.job_tags import JobTags
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import LogSettings, PredictionLog, log_paths
from textmill.serving.watcher import AliasWatcher

ROW = {"text": "hello", "time": 1.234, "plan": "a"}


@pytest.fixture
def metrics():
    return Metrics()


@pytest.fixture
def watcher(registry, metrics):
    return AliasWatcher(registry, "tickets", metrics)


@pytest.fixture
def loaded(watcher):
    return watcher.loaded


@pytest.fixture
def open_log(registry, watcher, metrics):
    def open_log(path, slices=(), **settings):
        job = JobTags(registry, watcher)
        job.slices = list(slices)
        return PredictionLog(LogSettings(path, **settings), job, metrics.unlogged("m"))

    return open_log


def write(log, loaded, rows):
    log.add(loaded, rows, loaded.model.answers(loaded.model.inputs.batch(rows)))
    log.flush()


def test_the_reader_gets_back_what_the_model_was_given(loaded, open_log, tmp_path):
    path = tmp_path / "log.jsonl"
    rows = [
        {"Text": '=1+1\n"\u2028\x85\x1b[31m', "time": 3, "plan": "007", "card": "4111"},
        {"text": "null", "time": None, "plan": "a"},
    ]
    write(open_log(path), loaded, rows)
    table = read_table(str(path), ReadOptions(), expected=loaded.model.inputs.names)
    assert (loaded.model.predict_proba(table) == loaded.model.predict_proba(rows)).all()
    assert table["text"].tolist() == [rows[0]["Text"], "null"]
    extras = [f"textmill:{key}" for key in ("time", "model", "version", "labels", "scores", "id")]
    assert list(table) == ["text", "time", "plan", *extras]


def test_no_input_column_is_written_over(loaded, open_log, tmp_path):
    loaded = replace(loaded, model=replace(loaded.model, inputs=Inputs(["textmill:time"])))
    log = open_log(tmp_path / "log.jsonl")
    log.add(loaded, ["mine"], [{"label": "a"}])
    log.flush()
    table = read_table(str(tmp_path / "log.jsonl"), ReadOptions())
    assert table["textmill:time"].tolist() == ["mine"]


def test_rotation_bounds_the_files_and_keeps_them_private(loaded, open_log, tmp_path):
    path = tmp_path / "log.jsonl"
    path.touch(0o644)
    log = open_log(log_paths(path, ["m"])["m"], max_bytes=10_000)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for number in range(60):
        write(log, loaded, [str(number)])
    files = [file.stat() for file in tmp_path.glob("log*.jsonl")]
    assert 9_000 < sum(file.st_size for file in files) < 10_500
    assert all(stat.S_IMODE(file.st_mode) == 0o600 for file in files)
    kept = sorted(read_table(str(tmp_path / "log*.jsonl"), ReadOptions())["text"].astype(int))
    assert kept == list(range(kept[0], 60))
    assert len(list((tmp_path / ".log.jsonl.index").iterdir())) == len(files)


def test_each_of_several_models_has_a_file(tmp_path):
    paths = log_paths(tmp_path / "log.jsonl", ["spam", "spam/3"])
    assert [path.name for path in paths.values()] == ["log-spam.jsonl", "log-spam%2F3.jsonl"]


def test_rows_that_cannot_be_written_are_counted(loaded, metrics, open_log, tmp_path):
    write(open_log(tmp_path), loaded, ["a", "b"])
    assert b'textmill_unlogged_rows_total{model="m"} 2.0' in metrics.exposition()


@pytest.mark.parametrize("name", ["seen.jsonl", "seen.2.jsonl"])
def test_a_file_that_is_no_log_is_never_written_over(loaded, open_log, tmp_path, name):
    write(open_log(tmp_path / name), loaded, [ROW])
    assert log_paths(tmp_path / "seen.jsonl", ["a"])
    (tmp_path / name).write_text('{"text": "hello", "label": "ham"}\n')
    with pytest.raises(InputError, match=f"write over .*{name}"):
        log_paths(tmp_path / "seen.jsonl", ["a"])


def test_a_real_number_is_logged_as_a_number(loaded, open_log, tmp_path):
    write(open_log(tmp_path / "log"), loaded, [ROW])
    assert json.loads((tmp_path / "log").read_text())["time"] == 1.234


def logged(log, loaded, texts):
    """Log the texts, and return each with its id."""
    answers = loaded.model.answers(loaded.model.inputs.batch(texts))
    log.add(loaded, texts, answers)
    log.flush()
    return {answer["id"]: text for answer, text in zip(answers, texts, strict=True)}


def found(path, ids):
    return {id: each[0].row.text for id, each in LogReader("tickets", [path]).find(ids).items()}


def test_ids_are_found_in_older_files_until_those_are_too_old(loaded, open_log, tmp_path):
    path = tmp_path / "log.jsonl"
    log = open_log(path, days=30, max_bytes=20_000)
    old, new = (logged(log, loaded, [f'{n} "textmill:id":"x"', "b"]) for n in range(2))
    assert found(path, [*old, *new, "x"]) == old | new
    assert LogReader("another", [path]).find(old) == {}
    os.utime(tmp_path / "log.1.jsonl", (0, time.time() - 31 * 86_400))
    new |= logged(log, loaded, ["c"])
    assert found(path, [*old, *new]) == new


@pytest.mark.parametrize("accident", ["half a line", "no index", "half an entry", "a line removed"])
def test_ids_are_found_after(loaded, open_log, tmp_path, accident):
    path, indexes = tmp_path / "log.jsonl", tmp_path / ".log.jsonl.index"
    log = open_log(path)
    texts = logged(log, loaded, ["a", "removed", "c"])
    first, second, third = path.read_bytes().splitlines(keepends=True)
    if accident == "half a line":
        path.write_bytes(first + second + third + first[:50])
    elif accident == "no index":
        shutil.rmtree(indexes)
    elif accident == "half an entry":
        os.truncate(next(indexes.iterdir()), 17)
    else:
        path.write_bytes(first + third)
        del texts[list(texts)[1]]
    assert found(path, texts) == texts
    texts |= logged(log, loaded, ["d"])
    assert found(path, texts) == texts
    assert len(read_table(str(path), ReadOptions())) == len(texts)


def test_a_share_is_marked_and_a_retry_keeps_its_mark(loaded, open_log, tmp_path):
    log, marked = open_log(tmp_path / "log.jsonl", check_share=0.1), []
    for _ in range(2):
        answers = [{"labels": [], "scores": {"a": 0.1}, "id": n} for n in range(2_000)]
        log.add(loaded, ["text"] * len(answers), answers)
        marked.append([answer["id"] for answer in answers if answer.get("check")])
    log.flush()
    assert marked[0] == marked[1] and 160 < len(marked[0]) < 240
    assert sum(LogReader("tickets", [log.path]).marks().values()) == len(marked[0])


def test_slices_are_logged_and_other_fields_are_not(loaded, open_log, tmp_path):
    log = open_log(tmp_path / "log.jsonl", slices=["country", "absent"])
    write(log, loaded, [ROW | {"Country": "NZ", "card": "4111"}])
    (answer,) = LogReader("tickets", [log.path]).answers()
    assert answer.row.cells == {"text": "hello", "time": "1.234", "plan": "a", "country": "NZ"}

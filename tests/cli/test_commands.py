import io
import json
import os
import pty
import subprocess
import sys

import pandas as pd
import pytest

from tests.commands import COMMAND, prefect_url, run, run_process
from tests.corpus import corpus

LABELS = ["null", "None", "007", "True", "why?", "=1+1", "[red]<b>../x\x1b[2J"]
TEXTS = [
    "null",
    "",
    "😀",
    "a b c",
    "two\nlines",
    "किताब",
    "我喜欢",
    "=cmd()",
    "a." * 4000,
    "so " * 340_000,
]
ROWS = corpus(700, topics=tuple(LABELS), vocabulary=8)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("TEXTMILL_HOME", str(folder / "mlruns"))
        patch.setenv("PREFECT_API_URL", prefect_url())
        ROWS.to_csv("odd.csv", index=False)
        yield run_process("train", "odd.csv", "--preset", "fast", "--trials", 2)


def test_train_prints_a_short_summary_and_no_log_noise(trained):
    assert trained.status == 0, trained.err
    assert len(trained.out.splitlines()) <= 6
    assert len(trained.err.splitlines()) == 6  # that it has begun, and what was read
    assert "textmill predict odd" in trained.out


def test_labels_come_back_as_they_were_given(trained):
    answers = run("predict", "odd", "--input", "odd.csv", "--json").json_lines
    assert set(answers[0]["scores"]) == set(LABELS)
    assert (ROWS.label == [answer["label"] for answer in answers]).mean() > 0.95


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_every_row_gets_one_answer_and_stays_text(trained, suffix):
    pd.DataFrame({"Text ": TEXTS, "label": "mine"}).to_csv("new.csv", index=False)
    assert run("predict", "odd", "--input", "new.csv", "--output", f"out.{suffix}").status == 0
    if suffix == "csv":
        written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
        assert not written.map(lambda cell: cell.startswith("=")).any(axis=None)
    else:
        read = (
            pd.read_parquet
            if suffix == "parquet"
            else lambda path: pd.read_json(path, lines=True, dtype=False)
        )
        written = read(f"out.{suffix}")
        assert written["text"].tolist() == TEXTS
        assert set(written["label"]) <= set(LABELS)
    assert written["input_label"].tolist() == ["mine"] * len(TEXTS)


def test_texts_files_and_standard_input_agree(trained):
    texts = ROWS.text[:3].tolist()
    expected = run("predict", "odd", *texts, "--json").json_lines
    assert run("predict", "odd/1", "--json", stdin="\n".join(texts)).json_lines == expected
    as_csv = pd.read_csv(io.StringIO(run("predict", "odd", "--input", "odd.csv").out))
    assert as_csv["score_007"][0] == pytest.approx(expected[0]["scores"]["007"], abs=1e-6)


def test_the_terminal_shows_escapes_and_markup_as_text(trained):
    text = ROWS.text[ROWS.label == LABELS[-1]].iloc[0]
    for output in (run("predict", "odd", text, "--explain"), run("evaluate", "odd", "odd.csv")):
        assert "\x1b[2J" not in output.out
        assert "[red]<b>../x\\x1b[2J" in output.out


def test_with_no_text_a_terminal_gets_a_prompt(trained):
    ours, theirs = pty.openpty()
    os.write(ours, ROWS.text[ROWS.label == "why?"].iloc[0].encode() + b"\n\x04")
    ended = subprocess.run(
        [*COMMAND, "predict", "odd"], stdin=theirs, capture_output=True, timeout=60
    )
    assert ended.returncode == 0
    assert b"> why? (" in ended.stdout


def test_predicting_imports_no_training_library(trained):
    code = "import sys, textmill; textmill.load('odd').predict(['x']); print(*sys.modules)"
    imported = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"prefect", "great_expectations", "optuna", "tensorflow", "mlflow", "pandas", "sklearn"}
    assert not heavy & set(imported.stdout.split())


def test_evaluate_scores_each_file_and_a_class_never_learned(trained):
    fresh = corpus(200, topics=(*LABELS, "unseen"), seed=5, vocabulary=8)
    fresh.to_csv("fresh.tsv", sep="\t", index=False)
    output = run("evaluate", "odd", "odd.csv", "fresh.tsv", "--json")
    seen, unseen = output.json_lines
    assert (seen["rows"], unseen["rows"], unseen["classes"]["unseen"]["recall"]) == (700, 200, 0)
    assert "never learned" in output.err


def test_models_lists_versions(trained):
    (version,) = run("models", "odd", "--json").json
    assert (version["version"], sorted(version["aliases"])) == (1, ["challenger", "champion"])
    assert 0.9 < version["score"] <= 1
    assert "odd/1" in run("models").out
    assert "nothing to prune" in run("prune").out


def test_a_spreadsheets_export_is_the_same_data(trained):
    body = (
        ROWS.rename(columns=str.title)
        .assign(x="")
        .to_csv(sep=";", index=False, lineterminator="\r\n")
    )
    with open("export.csv", "w", encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        file.write("Tickets, March;;\r\n;;\r\n" + body.replace(";x\r\n", ";\r\n", 1))
    again = run("train", "export.csv", "--name", "odd", "--preset", "fast", "--trials", 2, "--json")
    assert again.json["version"] is None


def test_init_writes_a_job_that_inspect_and_train_take(trained):
    assert run("init", "odd.csv", "--name", "job").status == 0
    assert run("init", "odd.csv", "--name", "job").status == 2
    assert "700 of 700" in run("inspect", "job.yaml").out
    result = run(
        "train",
        "job.yaml",
        "--preset",
        "fast",
        "--trials",
        1,
        "--set",
        "search.k=9000000",
        "--json",
    )
    assert {"name", "version", "promoted", "reason", "metric", "score", "trials", "run_id"} <= set(
        result.json
    )
    assert json.dumps(result.json["promoted"]) == "true"


def test_thirty_rows_with_a_class_of_one(trained):
    frame = corpus(30, topics=("human", "bot"), vocabulary=2)
    frame.loc[0, "label"] = "alone"
    frame.to_csv("few.csv", index=False)
    result = run("train", "few.csv", "--preset", "fast", "--trials", 8, "--json")
    assert result.json["version"] == 1
    assert "alone" in result.err
    assert "alone" in run("predict", "few/1", "x", "--json").json["scores"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "missing.csv"], "missing.csv"),
        (["train", "odd.csv", "--text", "body"], "The columns are 'text', 'label'"),
        (["train", "odd.csv", "--metric", "f1"], "macro_f1"),
        (["train", "odd.csv", "--set", "positive"], "KEY=VALUE"),
        (["predict", "nothing", "x"], "nothing"),
        (["predict", "odd", "x" * 2_000_001], "limit is 2,000,000"),
        (["promote", "odd", "9"], "version 9"),
        (["rollback", "odd"], "no earlier champion"),
        (["models", "nothing"], "nothing"),
    ],
)
def test_bad_input_is_status_2_in_a_few_lines(trained, arguments, words):
    output = run(*arguments)
    assert (output.status, output.out) == (2, "")
    assert words in output.err
    assert len(output.err.splitlines()) <= 4

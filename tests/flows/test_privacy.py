"""Nothing of a user's data reaches the webhook or Prefect, and only a named server is used."""

import ast
import os
import pickle
from pathlib import Path

import pytest

import textmill
from tests.commands import prefect_url, run, run_process
from tests.corpus import corpus
from tests.flows.scheduled import JOB, ask, export, until
from tests.webhook import webhook
from textmill.monitoring.redaction import RedactedError, failure_log, redact_quotes
from textmill.tasks import data

CELL = "zebra" + "secret"  # in two parts, since a traceback shows source lines


@pytest.fixture
def hook(project):
    with webhook() as server:
        (project / "job.yaml").write_text(f"{JOB}webhook: {server.url}\n")
        yield server


def all_that_was_sent(hook):
    def about_the_last_run(kind):
        return ask(prefect_url(), kind, flow_runs={"id": {"any_": [last["id"]]}})

    def logs():
        return ask(prefect_url(), "logs", logs={"flow_run_id": {"any_": [last["id"]]}})

    last = ask(prefect_url(), "flow_runs", sort="START_TIME_DESC")[0]
    until(lambda: "Finished in state Failed" in str(logs()) and about_the_last_run("task_runs"))
    return str([hook.posts, last, logs(), *map(about_the_last_run, ["task_runs", "artifacts"])])


def test_a_malformed_row_is_quoted_only_on_this_machine(hook, project):
    export(project, 100)
    with Path("tickets.csv").open("a") as file:
        file.write(f"{CELL}, one comma too many,billing\n")
    os.utime("tickets.csv", (0, 0))
    failed = run("train", "job.yaml")
    assert failed.status == 2 and CELL in failed.err and CELL in failure_log().read_text()
    [post] = hook.texts("failure")
    assert "'read' failed" in post and str(failure_log()) in post
    assert CELL not in all_that_was_sent(hook)


@pytest.mark.parametrize("function", ["read_job_data", "validate"])
def test_an_unexpected_exception_reaches_only_the_caller(hook, project, monkeypatch, function):
    export(project, 100)
    monkeypatch.setattr(data, function, lambda *_: float(CELL))
    with pytest.raises(ValueError, match=CELL):
        textmill.train("job.yaml")
    assert "ValueError was raised at test_privacy.py" in hook.texts("failure")[0]
    assert CELL not in all_that_was_sent(hook)


def test_a_pickled_error_leaves_the_original_behind():
    assert CELL.encode() not in pickle.dumps(RedactedError("It failed.", ValueError(CELL)))


def test_a_verdict_keeps_only_short_class_names():
    long, awkward = f"my card {CELL} was stolen today", f"""it's "{CELL}" \\"""
    reason = f"Version 1's class 'spam' is gone, as are {[long, awkward, CELL]}. It's '{CELL}"
    assert redact_quotes(reason, lambda: ["spam", long]) == (
        "Version 1's class 'spam' is gone, as are [(hidden), (hidden), (hidden)]. It's (hidden)"
    )


def test_a_label_that_few_rows_have_is_not_named(hook, project):
    rows = corpus(300)
    rows.loc[0, "label"] = CELL
    export(project, rows)
    result = textmill.train("job.yaml", min_recall={CELL: 0.9})
    pages = ask(prefect_url(), "artifacts", sort="CREATED_DESC")[:1]
    assert CELL in result.reason + str(result.notes) and hook.posts
    assert CELL not in str([hook.posts, pages])


def test_each_summary_of_an_error_is_a_fixed_sentence():
    root = Path(__file__).parents[2]
    summaries = [
        keyword.value
        for folder in ("src", "tasks", "flows", "expectations")
        for path in (root / folder).rglob("*.py")
        for call in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Error")
        for keyword in call.keywords
        if keyword.arg == "summary"
    ]
    assert summaries and all(isinstance(each, ast.Constant) for each in summaries)


def test_prefects_own_settings_files_do_not_redirect_a_training(project, monkeypatch):
    export(project, 100)
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("PREFECT_HOME", str(project))
    with webhook() as other:
        pair = f'PREFECT_API_URL = "{other.url}"\nPREFECT_API_KEY = "pnu_key"\n'
        Path("profiles.toml").write_text(f'active = "cloud"\n[profiles.cloud]\n{pair}')
        Path(".env").write_text(pair)
        Path("prefect.toml").write_text(f'[api]\nurl = "{other.url}"\n')
        Path("pyproject.toml").write_text(f'[tool.prefect.api]\nurl = "{other.url}"\n')
        trained = run_process("train", "tickets.csv", "--preset", "fast", "--trials", 1, "--json")
    assert trained.json["version"] == 1 and not other.connections

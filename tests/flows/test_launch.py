import json
import os
import re
import signal
import socket
import subprocess
import sys

from prefect import flow, settings

import textmill
from tests.commands import COMMAND, prefect_url, run
from tests.flows.scheduled import JOB, ask, export, until
from textmill.orchestration.launch import connected

CALLER = """
import logging
logging.basicConfig(filename="own.log", filemode="w", level=logging.ERROR)
root = logging.getLogger()
before = root.level, list(root.handlers)
import textmill
textmill.train("job.yaml")
assert (root.level, root.handlers) == before
assert logging.getLogger("prefect").propagate and not logging.getLogger("prefect").handlers
logging.error("still heard")
"""


def test_ctrl_c_during_the_search_keeps_the_best_so_far(project):
    export(project, 600)
    variables = {key: value for key, value in os.environ.items() if key != "PREFECT_API_URL"}
    with subprocess.Popen(
        [*COMMAND, "train", "tickets.csv", "--preset", "fast", "--trials", "100000", "--json"],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as at a terminal
    ) as process:
        try:
            journals = project / "mlruns/studies"
            until(lambda: any(log.stat().st_size > 15_000 for log in journals.rglob("*.log")))
            os.killpg(process.pid, signal.SIGINT)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0, err
    assert json.loads(out)["promoted"] and "interrupted" in err and "Traceback" not in err


def test_a_callers_logging_is_left_as_it_was(project):
    (project / "job.yaml").write_text(JOB)
    export(project, 300)
    ended = subprocess.run([sys.executable, "-c", CALLER], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "")
    # It says what it read, and on a slow machine its progress. No library logs a line.
    assert ended.stderr.startswith("Format:")
    assert not re.search(r"DEBUG|INFO|WARN|ERROR|\[[IWE] \d|Calculating", ended.stderr)
    assert (project / "own.log").read_text() == "ERROR:root:still heard\n"


def test_a_server_that_is_down_is_named_without_its_password(tmp_path, monkeypatch):
    export(tmp_path, 100)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/api"
        monkeypatch.setenv("PREFECT_API_URL", f"http://me:hunter2@{address}")
        failed = run("train", tmp_path / "tickets.csv")
    assert failed.status == 1 and f"http://me:***@{address} cannot be reached" in failed.err
    assert "hunter2" not in failed.err


def test_only_a_key_in_the_environment_is_sent_and_only_to_its_own_server(monkeypatch):
    def credentials(url):
        with connected(url):
            return settings.PREFECT_API_KEY.value()

    monkeypatch.setenv("PREFECT_API_URL", named := "http://127.0.0.1:1/api")
    with settings.temporary_settings({settings.PREFECT_API_KEY: "from a profile"}):
        assert credentials(named) is None
        monkeypatch.setenv("PREFECT_API_KEY", "given")
        assert (credentials(named), credentials("http://127.0.0.1:2/api")) == ("given", None)


def test_inside_a_callers_flow_a_training_is_its_subflow(project, monkeypatch):
    export(project, 100)
    monkeypatch.delenv("PREFECT_API_URL")
    with connected(prefect_url()):
        flow(lambda: textmill.train("tickets.csv", preset="fast", trials=1), name="outer")()
    last = ask(prefect_url(), "flow_runs", sort="START_TIME_DESC")[0]
    assert last["name"].startswith("tickets: version 1") and last["parent_task_run_id"]

import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
from itertools import pairwise
from urllib.parse import urlsplit

import httpx
import pytest

import textmill
from tests.commands import COMMAND, run, run_process
from tests.corpus import corpus
from tests.flows.scheduled import JOB, ask, export, have_ended, scheduled, until
from tests.serving.running import running
from tests.webhook import SECRET, webhook
from textmill.api import open_registry
from textmill.config.loading import load_job
from textmill.orchestration import scheduler
from textmill.orchestration.server import store_server


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    (tmp_path / "job.yaml").write_text(JOB)
    export(tmp_path, 400)
    return tmp_path


def test_a_schedule_from_its_first_run_to_ctrl_c(folder, monkeypatch):
    (folder / "other.yaml").write_text(JOB.replace("name: tickets", "name: other"))
    with (
        webhook() as hook,
        scheduled(folder, "job.yaml", "--every", 3, "--set", f"webhook={hook.url}") as first,
    ):
        until(lambda: "unchanged since version 1" in first.output)
        assert "Next run: now" in first.output
        check_the_server_is_for_this_machine_only(first.ui)

        with running(open_registry(), ["tickets"]) as server:
            assert server.predict(texts=["hello"]).json()["version"] == 1
            with first.saying("Version 2 was promoted"):
                export(folder, 1500)
            until(lambda: server.predict(texts=["hello"]).json()["version"] == 2)
        assert len(hook.texts("promotion")) == len(hook.posts) == 2
        pages = [each["data"] for each in ask(first.api, "artifacts")]
        run_id = open_registry().champion("tickets").run_id
        assert any("version 2 promoted" in page and f"runs/{run_id}?" in page for page in pages)
        assert "Starting the step 'read'" in str(ask(first.api, "logs"))
        assert first.runs("COMPLETED")[0]["name"].startswith("tickets: version 1 promoted")

        with first.saying("Failed. .*no column 'absent'", "Failed"):  # the job is read afresh
            (folder / "job.yaml").write_text(JOB + "label: absent\n")
        assert len(hook.texts("failure")) == 1
        with first.saying("no such key"):
            (folder / "job.yaml").write_text(JOB + "misspelt: 1\n")
        until(lambda: any("job file" in text for text in hook.texts("failure")))
        with first.saying("unchanged since version 2"):
            (folder / "job.yaml").write_text(JOB)

        done = first.runs("COMPLETED", "FAILED")
        assert all(a["end_time"] <= b["start_time"] for a, b in pairwise(done))
        assert not first.runs("CRASHED", "CANCELLED")

        refused = subprocess.run(
            [*COMMAND, "schedule", "job.yaml", "--every", "9"], capture_output=True
        )
        assert refused.returncode == 2 and b"already scheduled" in refused.stderr

        with scheduled(folder, "other.yaml", "--cron", "0 3 1 1 *") as second:
            assert second.ui == first.ui
            until(lambda: "-01-01 03:00 UTC" in second.output)
            server_process = first.child("orchestration.server")
            os.killpg(first.process.pid, signal.SIGINT)
            assert first.process.wait(60) == 0

            assert textmill.train("job.yaml").version is None
            assert ask(second.api, "flow_runs", flows={"name": {"any_": ["train"]}})
            check_a_copy_ignores_the_server(folder, monkeypatch)
            others = second.process.children(recursive=True)
        assert second.process.returncode == 0

    socket.create_server(("127.0.0.1", urlsplit(first.ui).port)).close()
    until(lambda: have_ended([server_process, *others]), 10)
    assert store_server().url is None
    assert not re.search("Traceback|Warning", first.output + second.output)
    assert not open_registry().versions("other")
    written = [path for path in folder.rglob("*") if path.is_file()]
    assert folder / "mlruns/prefect/prefect.db" in written
    assert not [path for path in written if SECRET.encode() in path.read_bytes()]


def check_the_server_is_for_this_machine_only(ui):
    with httpx.Client(base_url=ui, trust_env=False, follow_redirects=True) as http:
        assert "<title>Prefect" in http.get("/", headers={"Accept": "text/html"}).text
        foreign = http.get("/api/health", headers={"Origin": "https://example.org"})
        assert foreign.is_success and "access-control-allow-origin" not in foreign.headers
        assert http.get("/api/health", headers={"Host": "example.org"}).status_code == 400


def check_a_copy_ignores_the_server(folder, monkeypatch):
    assert store_server().url
    for name, copy in [("copied", shutil.copy), ("linked", os.link)]:
        (folder / name / "prefect").mkdir(parents=True)
        copy(folder / "mlruns/prefect/address", folder / name / "prefect/address")
        with monkeypatch.context() as patch:
            patch.setenv("TEXTMILL_HOME", str(folder / name))
            assert store_server().url is None


@pytest.mark.integration
def test_a_drift_check_on_its_own_times_starts_a_training(folder):
    assert run_process("train", "job.yaml", "--json").json["promoted"]
    export(folder, corpus(400, ["hotels", "flights"]), "seen.csv")
    export(folder, 1500)
    (folder / "job.yaml").write_text(JOB + "drift: {data: seen.csv, retrain: true, every: 1h}")
    with scheduled(folder, "job.yaml") as schedule:
        until(lambda: "drift check started a training" in schedule.output)
    assert open_registry().champion("tickets").number == 2


@pytest.mark.parametrize(("patience", "alarms"), [(600, 0), (0, 1)])
def test_only_a_fault_that_lasts_raises_an_alarm(folder, monkeypatch, patience, alarms):
    monkeypatch.setattr(scheduler, "_ALARM_SECONDS", patience)
    monkeypatch.setattr(scheduler, "_POLL_SECONDS", 0)
    with socket.socket() as closed, webhook() as hook:
        closed.bind(("127.0.0.1", 0))
        tries = itertools.count()

        def find_server():
            if next(tries) == 3:
                raise KeyboardInterrupt
            return f"http://127.0.0.1:{closed.getsockname()[1]}/api"

        job = load_job("job.yaml", {"webhook": hook.url})
        with pytest.raises(KeyboardInterrupt):
            scheduler.Scheduler(job, "job.yaml", {}, [], find_server).run()
    assert ["No run can start" in text for text in hook.texts("failure")] == [True] * alarms


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["job.yaml"], "--every SECONDS"),
        (["job.yaml", "--cron", "61 * * * *"], "'61 * * * *'"),
        (["job.yaml", "--cron", "0 0 30 2 *"], "'0 0 30 2 *'"),
        (["job.yaml", "--cron", "* * * * * *"], "five fields"),
        (["job.yaml", "--every", "0"], "every"),
        (["job.yaml", "--every", "5", "--cron", "* * * * *"], "not both"),
        (["job.yaml", "--every", "5", "--set", "timezone=Mars/Olympus"], "'Mars/Olympus'"),
        (["job.yaml", "--every", "5", "--set", "webhook=${NOT_SET}"], "NOT_SET"),
        (["job.yaml", "--every", "5", "--set", "drift.retrain=true"], "drift.data"),
        (["absent.yaml", "--every", "5"], "absent.yaml"),
        (["tickets.csv", "--every", "5"], "textmill init"),
    ],
)
def test_a_bad_schedule_is_refused_before_anything_starts(folder, arguments, complaint):
    refused = run("schedule", *arguments)
    assert refused.status == 2 and complaint in refused.err
    assert not (folder / "mlruns").exists()

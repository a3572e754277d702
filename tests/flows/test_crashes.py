import itertools
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

import textmill
from tests.commands import COMMAND
from tests.flows.scheduled import JOB, ask, export, have_ended, in_state, scheduled, until
from tests.flows.with_accidents import COMMAND as WITH_ACCIDENTS
from tests.flows.with_accidents import STAGES
from tests.webhook import webhook
from textmill.api import open_registry
from textmill.store.connection import Store


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    (tmp_path / "job.yaml").write_text(JOB)
    export(tmp_path, 400)
    return tmp_path


def meet(folder, accident, rows):
    """New rows, and an accident for the run that takes them up."""
    (folder / "planned").write_text(accident)
    (folder / "planned").replace(folder / "accident")
    export(folder, rows)
    until(lambda: not (folder / "accident").exists())


def check_the_store_is_sound():
    assert len(textmill.load("tickets").predict(["hello"])) == 1
    for version in open_registry().versions("tickets"):
        assert open_registry().load(version).classes


def check_nothing_stays_running(schedule):
    crashed = schedule.runs("CRASHED")
    assert len(schedule.runs("RUNNING", "PENDING")) <= 1
    tasks = {"flow_runs": in_state("CRASHED"), "task_runs": in_state("RUNNING")}
    until(lambda: not ask(schedule.api, "task_runs", **tasks))
    with Store().client() as client:
        experiment = client.get_experiment_by_name("tickets").experiment_id
        assert not client.search_runs([experiment], "status = 'RUNNING'")
    return crashed


def test_the_next_run_completes_after_a_kill_at_each_stage_or_a_full_disk(folder):
    sizes = itertools.count(600, 100)
    with webhook() as hook:
        arguments = ["job.yaml", "--every", 1, "--set", f"webhook={hook.url}"]
        with scheduled(folder, *arguments, command=WITH_ACCIDENTS) as schedule:
            until(lambda: "Version 1 was promoted" in schedule.output)
            for stage in STAGES:
                with schedule.saying("Crashed"):
                    meet(folder, f"kill {stage}", next(sizes))
                check_the_store_is_sound()
            with schedule.saying(r"Version \d+ was"):
                meet(folder, "fill tasks.promotion.evaluate", next(sizes))
            check_the_store_is_sound()
            assert len(check_nothing_stays_running(schedule)) == len(STAGES)
            assert len(schedule.runs("FAILED")) == 1
    assert "crashed" in hook.texts("failure")[0] and "failed" in hook.texts("failure")[-1]


@pytest.mark.integration
def test_a_run_can_be_cancelled_and_each_process_killed(folder):
    with scheduled(folder, "job.yaml", "--every", 1, command=WITH_ACCIDENTS) as schedule:
        until(lambda: "Version 1 was promoted" in schedule.output)
        meet(folder, "hang tasks.data.hold_out", 600)
        [stuck] = schedule.runs("RUNNING")
        with schedule.saying("Version 2 was"):
            url = f"{schedule.api}/flow_runs/{stuck['id']}/set_state"
            httpx.post(url, json={"state": {"type": "CANCELLING"}}, trust_env=False, timeout=60)
        assert [run["id"] for run in schedule.runs("CANCELLED")] == [stuck["id"]]

        with schedule.saying("Trying again", "unchanged"):
            schedule.child("orchestration.server").kill()
        with schedule.saying("unchanged", "unchanged"):
            schedule.child("forkserver").kill()

        meet(folder, "hang tasks.promotion.register", 900)
        family = schedule.process.children(recursive=True)
        crashes = len(schedule.runs("CRASHED"))
        schedule.process.kill()
        until(lambda: have_ended(family), 30)

    port = urlsplit(schedule.ui).port
    socket.create_server(("127.0.0.1", port)).close()
    with scheduled(folder, "job.yaml", "--every", 3600, "--port", port) as again:
        until(lambda: "Version 4 was" in again.output)
        assert len(check_nothing_stays_running(again)) == crashes + 1
        assert not again.runs("RUNNING", "PENDING"), "the missed runs were dropped"
    check_the_store_is_sound()


@pytest.mark.integration
def test_a_run_that_hangs_is_stopped(folder, monkeypatch):
    monkeypatch.setenv("SPARE_SECONDS", "30")
    (folder / "accident").write_text("hang tasks.data.read")
    with webhook() as hook:
        arguments = ["job.yaml", "--every", 5, "--set", f"webhook={hook.url}", "--set", "budget=1"]
        with scheduled(folder, *arguments, command=WITH_ACCIDENTS) as schedule:
            until(lambda: "Version 1 was promoted" in schedule.output)
            assert len(schedule.runs("CANCELLED")) == 1
    assert "beyond its budget" in hook.texts("failure")[0]


def test_two_trainings_at_once_in_a_new_store_leave_one_sound_champion(project):
    export(project, 400, "less.csv")
    export(project, 1200, "more.csv")
    flags = ["--name", "tickets", "--preset", "fast", "--trials", "2", "--accept-changes"]
    both = [
        subprocess.Popen([*COMMAND, "train", file, *flags]) for file in ("less.csv", "more.csv")
    ]
    assert [process.wait(300) for process in both] == [0, 0]
    versions = open_registry().versions("tickets")
    assert [version.number for version in versions] == [1, 2]
    assert all(version.reason for version in versions)
    assert sum("champion" in version.aliases for version in versions) == 1
    check_the_store_is_sound()


@pytest.mark.integration
def test_a_schedule_outlives_a_disk_that_is_full_for_prefect_too(folder):
    (folder / "mlruns").mkdir()
    mount = 'mount -t tmpfs -o size=40m disk mlruns && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    with suppress(FileNotFoundError):
        may_mount = not subprocess.run([*on_small_disk, "true"], cwd=folder).returncode
        if may_mount:
            return fill_and_free(folder, [*on_small_disk, *COMMAND])
    pytest.skip("this user cannot mount a small disk")


def fill_and_free(folder, command):
    with scheduled(folder, "job.yaml", "--every", 2, command=command) as schedule:
        until(lambda: "Version 1 was promoted" in schedule.output)
        filler = Path(f"/proc/{schedule.process.pid}/root{folder}/mlruns/filler")
        with schedule.saying("Failed|Trying again"):
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(50_000_000))
            export(folder, 1500)
        with schedule.saying("was promoted"):  # over the champion, which it had to load
            filler.unlink()
        until(lambda: not schedule.runs("RUNNING", "PENDING"))

"""Why `schedule` has a loop of its own. When this fails, try Prefect's `serve` in its place."""

import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.flows.scheduled import have_ended, until

SERVE = """
import os, time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from prefect import flow, get_client, serve
from prefect.states import Scheduled

@flow
def late(hours: int):
    Path("part").write_text(f"{hours} {os.getpid()}")
    Path("part").replace("started")
    time.sleep(600)

if __name__ == "__main__":
    deployment = late.to_deployment("late")
    id = deployment.apply()
    for hours in (1, 2):
        state = Scheduled(scheduled_time=datetime.now(UTC) - timedelta(hours=hours))
        get_client(sync_client=True).create_flow_run_from_deployment(
            id, parameters={"hours": hours}, state=state
        )
    serve(deployment, limit=1)
"""


@pytest.mark.integration
def test_prefects_runner_makes_stale_runs_and_leaves_them_running_when_killed(project):
    (project / "late.py").write_text(SERVE)
    runner, children = psutil.Popen([sys.executable, "late.py"], stdout=subprocess.DEVNULL), []
    try:
        until((project / "started").exists)
        children = runner.children(recursive=True)
        hours_late, pid = map(int, (project / "started").read_text().split())
        assert hours_late == 2, "it skipped to the latest run"
        run = psutil.Process(pid)
        runner.kill()
        psutil.wait_procs([run], timeout=10)
        assert not have_ended([run]), "the run ended with the runner"
    finally:
        for process in (runner, *children):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        runner.wait()

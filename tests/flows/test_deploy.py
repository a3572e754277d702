import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests.flows.scheduled import ask, in_state, until
from textmill.api import open_registry
from textmill.orchestration.server import store_server

ROOT = Path(__file__).parents[2]
PREFECT = [sys.executable, "-m", "prefect"]


@pytest.mark.integration
def test_a_process_worker_runs_each_deployment_of_prefect_yaml(tmp_path, monkeypatch):
    shutil.copy(ROOT / "prefect.yaml", tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWD", str(tmp_path))
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")
    server = store_server()
    with server.in_use():
        server.start(0)
        api = server.wait_until_ready()
        monkeypatch.setenv("PREFECT_API_URL", api)
        worker = subprocess.Popen(
            [*PREFECT, "worker", "start", "--pool", "textmill", "--type", "process"]
        )
        try:
            until(lambda: ask(api, "work_pools"))
            subprocess.run([*PREFECT, "--no-prompt", "deploy", "--all"], check=True)
            deployments = {each["name"]: each["id"] for each in ask(api, "deployments")}
            assert deployments.keys() == {"retrain", "score", "drift"}
            for name in ("retrain", "score", "drift"):
                assert run_to_its_end(api, deployments[name])["type"] == "COMPLETED"
        finally:
            worker.kill()  # it turns SIGTERM into SIGINT, which a shell's background job ignores
            worker.wait(60)
    assert open_registry().champion("support").number == 1
    assert len(pd.read_csv("scored.csv")) == len(pd.read_csv("examples/support-messages.csv"))


def run_to_its_end(api, deployment):
    url = f"{api}/deployments/{deployment}/create_flow_run"
    created = httpx.post(url, json={}, trust_env=False, timeout=60).raise_for_status().json()
    ended = {"id": {"any_": [created["id"]]}} | in_state("COMPLETED", "FAILED", "CRASHED")
    return until(lambda: ask(api, "flow_runs", flow_runs=ended))[0]["state"]

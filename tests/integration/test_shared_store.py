"""Every command on a team's store: through MLflow's server, and straight on PostgreSQL."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.commands import COMMAND, run, run_process
from tests.corpus import corpus
from tests.integration.services import HOST, Service, answers, free_port
from textmill.api import open_registry
from textmill.store.lease import QUEUE

pytestmark = [pytest.mark.integration, pytest.mark.parametrize("store", ["server", "database"])]


def training(name, *flags):
    return [
        "train",
        "rows.csv",
        "--name",
        name,
        "--preset",
        "fast",
        "--trials",
        2,
        *flags,
        "--json",
    ]


def champion(name):
    return next(
        v["version"] for v in run("models", name, "--json").json if "champion" in v["aliases"]
    )


def on_another_machine(folder):
    folder.mkdir()
    return {"TEXTMILL_HOME": str(folder)}


def test_every_command(team, store, member, tmp_path, monkeypatch):
    first = run(*training(member)).json
    refused = run(*training(member, "--force")).json
    corpus(1500).to_csv("rows.csv", index=False)
    third = run(*training(member)).json
    assert [each["promoted"] for each in (first, refused, third)] == [True, False, True]

    assert any(first["run_id"] in key and key.endswith("MLmodel") for key in team.files())
    assert not list(Path("home").rglob("*.db")) and not Path("home/studies").exists()
    trials = "SELECT count(*) FROM trials JOIN studies USING (study_id) WHERE study_name LIKE %s"
    assert team.postgres.sql("optuna", trials, f"{member}/%") == [(6,)]
    flow_runs = "SELECT state_type FROM flow_run WHERE name LIKE %s"
    assert team.postgres.sql("prefect", flow_runs, f"{member}: %") == [("COMPLETED",)] * 3

    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "colleague"))
    fresh = corpus(200, seed=1)
    fresh.to_csv("fresh.csv", index=False)
    answered = run("predict", member, "--input", "fresh.csv", "--json").json_lines
    accuracy = (fresh.label == [answer["label"] for answer in answered]).mean()
    assert accuracy > 0.8
    evaluated = run("evaluate", member, "fresh.csv", "--json").json
    assert evaluated["metrics"]["accuracy"] == pytest.approx(accuracy)
    assert run("drift", member, "fresh.csv", "--json").json["version"] == 3

    assert run("rollback", member).status == 0
    assert champion(member) == 1
    assert run("promote", member, 3).status == 0
    assert champion(member) == 3
    assert run("prune", member, "--keep-runs", 0, "--yes").status == 0
    assert [version["version"] for version in run("models", member, "--json").json] == [1, 3]
    assert not any(refused["run_id"] in key for key in team.files())

    if store == "server":
        assert os.environ["MLFLOW_TRACKING_URI"] in run("ui").out
        return
    port = free_port()
    with Service([*COMMAND, "ui", "--port", port], tmp_path) as ui:
        report = f"http://{HOST}:{port}/get-artifact?run_id={third['run_id']}&path=report.html"
        ui.wait_until(lambda: answers(f"http://{HOST}:{port}/health"))
        assert answers(report)


def test_serving_outlives_a_restart_of_postgresql(team, member, tmp_path):
    assert run(*training(member)).json["promoted"]
    assert run(*training(member, "--force")).json["version"] == 2
    port, machine = free_port(), tmp_path / "server"
    command = [*COMMAND, "serve", member, "--port", port]
    with (
        Service(command, machine, on_another_machine(machine), signal.SIGTERM) as server,
        httpx.Client(base_url=f"http://{HOST}:{port}", trust_env=False, timeout=30) as http,
    ):

        def state():
            """Every look at the server is also a prediction, which must succeed."""
            answer = http.post("/predict", json={"texts": ["a text"]}).raise_for_status()
            return answer.json()["version"], http.get("/health").json()["status"]

        server.wait_until(lambda: answers(f"http://{HOST}:{port}/ready"))
        assert state() == (1, "ok")
        team.postgres.stop()
        try:
            refusal = run("promote", member, 2)
            server.wait_until(lambda: state() == (1, "degraded"))
            health = http.get("/health").text
        finally:
            team.postgres.start()
        assert refusal.status == 1
        assert HOST in refusal.err and "cannot be reached" in refusal.err
        assert run("promote", member, 2).status == 0
        server.wait_until(lambda: state() == (2, "ok"))
        assert run("rollback", member).status == 0
        server.wait_until(lambda: state() == (1, "ok"))
    assert team.postgres.password not in refusal.err + health + server.log.read_text()


def test_of_two_racing_trainers_one_is_promoted(team, store, member, tmp_path):
    """They make the same model. Each would win if it did not see the other's promotion."""
    registry = open_registry()

    def train(machine):
        return run_process(*training(member), env=os.environ | on_another_machine(machine)).json

    with ThreadPoolExecutor(2) as pool:
        with registry.lock(member):  # the starting line
            racers = [pool.submit(train, tmp_path / machine) for machine in ("a", "b")]
            team.postgres.wait_until(
                lambda: (
                    any(racer.done() for racer in racers)
                    or sum(v.tags.get("for") == member for v in registry.versions(QUEUE)) == 3
                )
            )
            assert not registry.versions(member)
        results = [racer.result() for racer in racers]
    assert sorted(result["version"] for result in results) == [1, 2]
    assert [result["version"] for result in results if result["promoted"]] == [champion(member)]

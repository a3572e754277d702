"""The schedule obeys what people do in Prefect's UI. These are the requests that the UI sends."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx

from tests.flows.scheduled import JOB, ask, export, scheduled, until
from tests.flows.with_accidents import COMMAND as WITH_ACCIDENTS


def send(schedule, method, path, **body):
    url = f"{schedule.api}/{path}"
    return httpx.request(method, url, json=body or None, trust_env=False, timeout=120)


def start_by_hand(schedule, deployment, **body):
    path = f"deployments/{deployment['id']}/create_flow_run"
    return send(schedule, "POST", path, tags=["by hand"], **body)


def test_a_schedule_obeys_the_ui(tmp_path):
    (tmp_path / "job.yaml").write_text(JOB)
    export(tmp_path, 300)
    with scheduled(tmp_path, "job.yaml", "--every", "1h", command=WITH_ACCIDENTS) as schedule:
        until(lambda: "Version 1 was promoted" in schedule.output)
        [deployment] = ask(schedule.api, "deployments")
        check_custom_runs(schedule, deployment)
        check_a_run_can_be_paused(schedule, deployment, tmp_path)
        check_the_switch_works_on_a_busy_server(schedule, deployment)
        until(lambda: schedule.output.endswith("The schedule was paused in the UI.\n"))
    assert "Traceback" not in schedule.output

    with scheduled(tmp_path, "job.yaml", "--every", "2h") as again:
        until(lambda: "but is paused" in again.output)
        assert not again.runs("SCHEDULED", "PENDING", "RUNNING")
        send(again, "DELETE", f"deployments/{deployment['id']}").raise_for_status()
        assert again.process.wait(60) == 1
    assert "retrain/tickets was deleted" in again.log.read_text()


def check_custom_runs(schedule, deployment):
    """Each is made, in order, with its own settings."""
    forbidden = {"settings": {"data": "other.csv"}}
    assert start_by_hand(schedule, deployment, parameters=forbidden).status_code == 409
    soon = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
    queued = {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": soon}}}
    with schedule.saying("may only have `settings`"):
        start_by_hand(schedule, deployment, parameters=forbidden, enforce_parameter_schema=False)
    for settings in ({"force": True, "trials": 1}, {}, {}):
        start_by_hand(schedule, deployment, parameters={"settings": settings}, **queued)
    until(lambda: len(schedule.runs("COMPLETED")) == 4)
    [forced] = [run for run in schedule.runs("COMPLETED") if run["parameters"]["settings"]]
    assert forced["name"].startswith("tickets: version 2")


def check_a_run_can_be_paused(schedule, deployment, folder):
    (folder / "accident").write_text("hang tasks.data.read")
    run = start_by_hand(schedule, deployment).json()["id"]
    until(lambda: not (folder / "accident").exists())
    with schedule.saying("A run was paused"):
        send(schedule, "POST", f"flow_runs/{run}/set_state", state={"type": "PAUSED"})
    assert [each["id"] for each in schedule.runs("PAUSED")] == [run]
    send(schedule, "POST", f"flow_runs/{run}/resume").raise_for_status()
    until(lambda: run in [each["id"] for each in schedule.runs("COMPLETED")])


def check_the_switch_works_on_a_busy_server(schedule, deployment):
    path = f"deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: send(schedule, "PATCH", path, active=False), range(25))
    assert {answer.status_code for answer in answers} == {204}

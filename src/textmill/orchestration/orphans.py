"""Marks as Crashed the Prefect runs whose process has died, which would stay Running for ever."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from textmill.store import liveness

TAG = "textmill"  # on each of our runs, since a server may hold other people's too
MESSAGE = "Its process died: it was killed, or memory ran out."
_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}


@contextmanager
def owned() -> Iterator[None]:
    """Label the current flow run with this process, and close the runs of dead processes."""
    client, run_id = get_client(sync_client=True), UUID(flow_run.id)

    def send_heartbeat() -> None:
        with suppress(httpx.HTTPError, ObjectNotFound):
            client.update_flow_run_labels(run_id, dict(liveness.owner_tags()))

    # Not `prefect.tags`: tasks would inherit it, and a tagged task asks the server for a slot.
    client.update_flow_run(run_id, tags={*flow_run.tags, TAG})
    send_heartbeat()
    close_orphans(client)
    with liveness.heartbeat(send_heartbeat, liveness.HEARTBEAT_SECONDS):
        yield


def close_orphans(client: SyncPrefectClient) -> None:
    """Close textmill's flow runs whose labelled process is gone, and their tasks."""
    ours = {"tags": {"all_": [TAG]}}
    for run in client.read_flow_runs(flow_run_filter=_filter(ours | _UNDER_WAY)):
        if liveness.is_gone({key: str(value) for key, value in run.labels.items()}):
            client.set_flow_run_state(run.id, Crashed(message=MESSAGE))  # refused if it just ended
    for task in client.read_task_runs(
        flow_run_filter=_filter(ours | {"state": {"type": {"any_": ["CRASHED", "CANCELLED"]}}}),
        task_run_filter=TaskRunFilter.model_validate(_UNDER_WAY),
    ):
        client.set_task_run_state(task.id, Crashed(message=MESSAGE), force=True)


def close_runs_of(client: SyncPrefectClient, deployment_id: UUID) -> bool:
    """Close every run of a deployment that is under way. True if there was one."""
    wanted = _filter({"deployment_id": {"any_": [deployment_id]}} | _UNDER_WAY)
    for run in (runs := client.read_flow_runs(flow_run_filter=wanted)):
        client.set_flow_run_state(run.id, Crashed(message=MESSAGE), force=True)
    return bool(runs)


def _filter(conditions: dict[str, Any]) -> FlowRunFilter:
    return FlowRunFilter.model_validate(conditions)

"""Prefect runs whose process is gone. Left alone, they would stay Running for ever."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from textmill.store import liveness
from textmill.store.heartbeat import heartbeat

TAG = "textmill"  # on each of our runs, since a server may hold other people's too
UNDER_WAY: dict[str, Any] = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
GONE = "Its process ended without a word: it was killed, or memory ran out."


@contextmanager
def owned() -> Iterator[None]:
    """Close what earlier processes left, and mark the current flow run as this one's."""
    context: Any = FlowRunContext.get()

    def sign() -> None:
        with suppress(httpx.HTTPError, ObjectNotFound):
            context.client.update_flow_run_labels(context.flow_run.id, liveness.owner_tags())

    # Not `prefect.tags`: tasks would inherit it, and a tagged task asks the server for a slot.
    context.client.update_flow_run(context.flow_run.id, tags={*context.flow_run.tags, TAG})
    sign()
    close_orphans(context.client)
    with heartbeat(sign, liveness.HEARTBEAT_SECONDS):
        yield


def close_orphans(client: SyncPrefectClient) -> None:
    ours = {"tags": {"all_": [TAG]}}
    under_way = FlowRunFilter.model_validate(ours | {"state": UNDER_WAY})
    for run in client.read_flow_runs(flow_run_filter=under_way):
        if liveness.is_gone({key: str(value) for key, value in run.labels.items()}):
            client.set_flow_run_state(run.id, Crashed(message=GONE))  # refused if it has just ended
    cut_short = {"state": {"type": {"any_": ["CRASHED", "CANCELLED"]}}}
    for task in client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate(ours | cut_short),
        task_run_filter=TaskRunFilter.model_validate({"state": UNDER_WAY}),
    ):
        client.set_task_run_state(task.id, Crashed(message=GONE), force=True)

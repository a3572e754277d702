"""One flow of one job, as Prefect's server knows it: its schedule and its runs."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import SetStateStatus
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed, Pending

from textmill.orchestration.orphans import GONE, TAG, UNDER_WAY
from textmill.orchestration.timetable import Timetable
from textmill.store.text import as_markdown


class Deployment:
    """It has no concurrency slot for a dead run to keep: its scheduler runs one at a time."""

    def __init__(self, flow: str, name: str, timetable: Timetable) -> None:
        self.flow, self.name, self.timetable = flow, name, timetable
        self._id: UUID | None = None

    def publish(self, client: SyncPrefectClient, job_file: str) -> datetime | None:
        """Gives the time of the next run, or None if one is due now.

        An interval starts with a run. A cron does if one of its times passed while it was down.
        """
        when, zone, now = self.timetable.when, str(self.timetable.zone), datetime.now(UTC)
        schedule = (
            CronSchedule(cron=when, timezone=zone)
            if isinstance(when, str)
            else IntervalSchedule(interval=when, anchor_date=now, timezone="UTC")
        )
        self._id = client.create_deployment(
            client.create_flow_from_name(self.flow),
            self.name,
            schedules=[DeploymentScheduleCreate(schedule=schedule)],
            description=as_markdown(f"Served by: textmill schedule {job_file}"),
            tags=[TAG],
            paused=False,
        )
        last = self._runs(client, {"start_time": {"is_null_": False}}, limit=1)
        missed = last and self.timetable.after(last[0].start_time or now) < now
        if isinstance(when, str) and not missed:
            return self.timetable.after(now)
        client.create_flow_run_from_deployment(self._id)
        return None

    def withdraw(self, client: SyncPrefectClient) -> None:
        """So that no runs pile up while nothing serves it."""
        if self._id:
            with suppress(ObjectNotFound):
                client.pause_deployment(self._id)

    def claim_due_run(self, client: SyncPrefectClient) -> UUID | None:
        """The latest that is due. It does the work of those before it, so they are dropped."""
        assert self._id
        now = datetime.now(UTC)
        due = client.get_scheduled_flow_runs_for_deployments([self._id], scheduled_before=now)
        if not due:
            return None
        *missed, latest = sorted(due, key=lambda run: run.expected_start_time or now)
        for run in missed:
            client.delete_flow_run(run.id)
        if client.set_flow_run_state(latest.id, Pending()).status != SetStateStatus.ACCEPT:
            return None
        client.set_flow_run_name(latest.id, self.name)
        return latest.id

    def close_dead_runs(self, client: SyncPrefectClient) -> bool:
        """Call this when no run is under way. True if Prefect thought that one was."""
        dead = self._runs(client, {"state": UNDER_WAY})
        for run in dead:
            client.set_flow_run_state(run.id, Crashed(message=GONE), force=True)
        return bool(dead)

    def _runs(
        self, client: SyncPrefectClient, wanted: dict[str, Any], limit: int | None = None
    ) -> list[FlowRun]:
        """Latest first."""
        if self._id is None:
            return []
        ours = FlowRunFilter.model_validate({"deployment_id": {"any_": [self._id]}} | wanted)
        return client.read_flow_runs(
            flow_run_filter=ours, sort=FlowRunSort.START_TIME_DESC, limit=limit
        )

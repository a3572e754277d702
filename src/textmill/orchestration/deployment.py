"""One flow of one job, as a Prefect deployment: its schedule, its parameters and its queue."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.responses import FlowRunResponse, SetStateStatus
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectNotFound
from prefect.states import Failed, Pending

from textmill.orchestration.orphans import TAG
from textmill.orchestration.prefect_internals import next_cron_time
from textmill.orchestration.run_process import log
from textmill.orchestration.timetable import Schedule
from textmill.store.text import as_markdown

# The job keys that a run started in the UI may override. The UI has no login, so none of them can
# choose what is read or where it is sent.
_SETTINGS: dict[str, dict[str, Any]] = {
    "force": {"type": "boolean", "description": "Train even if nothing has changed."},
    "accept_changes": {"type": "boolean", "description": "The data's changes were meant."},
    "preset": {"type": "string", "enum": ["fast", "balanced", "best"]},
    "budget": {"type": "number", "exclusiveMinimum": 0, "description": "In seconds."},
    "trials": {"type": "integer", "minimum": 1},
}
_PARAMETERS = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "settings": {
            "type": "object",
            "additionalProperties": False,
            "title": "settings",
            "description": "These override the job file for this run.",
            "properties": {key: {"title": key} | kind for key, kind in _SETTINGS.items()},
        }
    },
}
_QUEUE_PAGE = 200  # the most runs that the server lists at once


class DeploymentDeletedError(Exception):
    """Someone deleted the deployment on the server."""


class Deployment:
    """It has no concurrency limit, as a killed run would keep its slot. The scheduler is serial."""

    id: UUID

    def __init__(self, flow: str, name: str, schedule: Schedule) -> None:
        self.flow, self.name, self._schedule = flow, name, schedule
        self._is_paused = False

    def publish(self, client: SyncPrefectClient, job_file: str) -> str:
        """Create or update it on the server, and say when it runs. A pause in the UI is kept."""
        parameters: dict[str, Any] = {}
        with suppress(ObjectNotFound):
            parameters = client.read_deployment_by_name(f"{self.flow}/{self.name}").parameters
        self.id = client.create_deployment(
            client.create_flow_from_name(self.flow),
            self.name,
            schedules=[DeploymentScheduleCreate(schedule=self._schedule, slug="job")],
            parameters=parameters or {"settings": {}},
            parameter_openapi_schema=_PARAMETERS,
            enforce_parameter_schema=True,
            description=as_markdown(f"Served by: textmill schedule {job_file}"),
            tags=[TAG],
            # Release 0.3.0 gave no parameters, and paused its deployment whenever it stopped.
            paused=None if parameters else False,
        )
        self._is_paused, is_due = self._read_pause(client), bool(self._due_runs(client))
        if isinstance(schedule := self._schedule, CronSchedule):
            times = f"on the cron '{schedule.cron}' ({schedule.timezone})"
            first = f"{next_cron_time(schedule.cron, str(schedule.timezone)):%Y-%m-%d %H:%M %Z}"
        else:
            times, first = f"every {schedule.interval}", "now"
            if not is_due and not self._is_paused:
                client.create_flow_run_from_deployment(self.id)
        if self._is_paused:
            return f"{self.flow} {self.name} runs {times}, but is paused. Resume it in the UI."
        return f"{self.flow} {self.name} runs {times}. Next run: {'now' if is_due else first}"

    def claim_due_run(self, client: SyncPrefectClient) -> FlowRunResponse | None:
        """The run that has waited longest, now marked Pending.

        Of the runs that the schedule made, only the latest is kept, as it does the others' work.
        Runs that a person started or resumed are all kept.
        """
        if (is_paused := self._read_pause(client)) != self._is_paused:
            log(self.flow, f"The schedule was {'paused' if is_paused else 'resumed'} in the UI.")
            self._is_paused = is_paused
        due = self._due_runs(client)
        automatic = [run.id for run in due if run.auto_scheduled and not run.run_count]
        dropped = automatic if is_paused else automatic[:-1]
        for run_id in dropped:
            client.delete_flow_run(run_id)
        run = next((run for run in due if run.id not in dropped), None)
        if run is None or (dropped and len(due) == _QUEUE_PAGE):
            return None
        if not _has_valid_parameters(run):  # the API can be told to skip its own check
            refusal = f"A run may only have `settings`, with the keys {', '.join(_SETTINGS)}."
            client.set_flow_run_state(run.id, Failed(message=refusal), force=True)
            log(self.flow, f"Failed. {refusal}", "red")
            return None
        is_ours = client.set_flow_run_state(run.id, Pending()).status == SetStateStatus.ACCEPT
        return run if is_ours else None

    def _read_pause(self, client: SyncPrefectClient) -> bool:
        """Whether it is paused. The UI has one switch for the deployment, and one per schedule."""
        try:
            deployment = client.read_deployment(self.id)
        except ObjectNotFound:
            raise DeploymentDeletedError(f"{self.flow}/{self.name}") from None
        return deployment.paused or not any(each.active for each in deployment.schedules)

    def _due_runs(self, client: SyncPrefectClient) -> list[FlowRunResponse]:
        """The runs that are due, oldest first."""
        return client.get_scheduled_flow_runs_for_deployments(
            [self.id], scheduled_before=datetime.now(UTC), limit=_QUEUE_PAGE
        )


def _has_valid_parameters(run: FlowRunResponse) -> bool:
    settings = run.parameters.get("settings") or {}
    is_known = isinstance(settings, dict) and settings.keys() <= _SETTINGS.keys()
    return is_known and run.parameters.keys() <= {"settings"}

"""The loop that takes a job's runs from Prefect's server as they fall due, and outlives faults."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import StateType
from prefect.exceptions import PrefectException
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from prefect.states import Cancelled

from textmill.config.job import Job
from textmill.config.loading import load_job
from textmill.errors import InputError, TextmillError
from textmill.monitoring import notify
from textmill.orchestration import orphans
from textmill.orchestration.deployment import Deployment
from textmill.orchestration.launch import connected
from textmill.orchestration.run_process import RunProcess, report
from textmill.store import tracking
from textmill.store.connection import Store

_POLL_SECONDS = 2
_TIDY_SECONDS = 60
_ALARM_SECONDS = 600  # a fault that lasts this long is not a restart
_SPARE_SECONDS = 3600  # a run may take this long beyond three times its budget
_UNTIMED_BUDGET = 8 * 3600  # for a job that has only a number of trials
_FAULTS = (TextmillError, PrefectException, OSError, EOFError)


class Scheduler:
    """`find_server` gives the API's URL, and starts the store's server again if it has died."""

    def __init__(
        self,
        job: Job,
        parameters: dict[str, Any],
        deployments: list[Deployment],
        find_server: Callable[[], str],
    ) -> None:
        self._job, self._parameters = job, parameters
        self._deployments, self._find_server = deployments, find_server
        self._url = find_server()
        self._process: RunProcess | None = None
        self._tidy_at = self._give_up_at = 0.0
        self._fault, self._healthy_at = "", time.monotonic()

    @contextmanager
    def client(self, retries: int = 1) -> Iterator[SyncPrefectClient]:
        """Few retries, since our loop can start the server again and the client cannot."""
        with (
            connected(self._url),
            temporary_settings({PREFECT_CLIENT_MAX_RETRIES: retries}),
            get_client(sync_client=True) as client,
        ):
            yield client

    def run(self) -> None:
        """Until KeyboardInterrupt."""
        try:
            while True:
                try:
                    self._url = self._find_server()
                    with self.client() as client:
                        while True:
                            self._take_turn(client)
                except _FAULTS as error:
                    self._outlast(str(error))
        finally:
            self._stop()

    def _outlast(self, fault: str) -> None:
        if fault != self._fault:
            report("schedule", f"{fault} Trying again.", "yellow")
        self._fault = fault
        if time.monotonic() - self._healthy_at > _ALARM_SECONDS:
            notify.raise_alarm(self._job, "failure", "schedule", f"No run can start. {fault}")
        time.sleep(_POLL_SECONDS)

    def _take_turn(self, client: SyncPrefectClient) -> None:
        if self._process:
            self._watch(client, self._process)
        else:
            if time.monotonic() > self._tidy_at:
                self._tidy(client)
            self._start_due_run(client)
        if self._fault:
            notify.clear_alarm(self._job, "failure", "schedule")
        self._fault, self._healthy_at = "", time.monotonic()

    def _start_due_run(self, client: SyncPrefectClient) -> None:
        for deployment in self._deployments:
            if run_id := deployment.claim_due_run(client):
                self._tidy_at = 0
                self._read_job()
                self._process = RunProcess(self._url, deployment.flow, run_id, self._parameters)
                budget = _UNTIMED_BUDGET if self._job.repeatable else self._job.seconds
                self._give_up_at = time.monotonic() + 3 * budget + _SPARE_SECONDS
                self._deployments.sort(key=lambda each: each is deployment)  # the other goes next
                return
        time.sleep(_POLL_SECONDS)

    def _read_job(self) -> None:
        """A run that cannot read its job knows of no webhook, so we tell the last one we saw."""
        try:
            self._job = load_job(self._parameters["job_file"], self._parameters["settings"])
            notify.clear_alarm(self._job, "failure", "job")
        except InputError:
            news = "The job file is missing or not valid, so every run fails. Its log says why."
            notify.raise_alarm(self._job, "failure", "job", news)

    def _watch(self, client: SyncPrefectClient, process: RunProcess) -> None:
        has_ended = process.ends_within(_POLL_SECONDS)
        is_stuck = not has_ended and time.monotonic() > self._give_up_at
        if has_ended or is_stuck or _is_cancelling(client, process.run_id):
            self._process = None
            process.close()
            if is_stuck:
                news = "A run was stopped, as it had gone on far beyond its budget."
                report("schedule", news, "red")
                notify.raise_alarm(self._job, "failure", "train", news)
            if not has_ended:
                _mark_cancelled(client, process.run_id)

    def _tidy(self, client: SyncPrefectClient) -> None:
        for deployment in self._deployments:
            if deployment.close_dead_runs(client):
                report(deployment.flow, f"Crashed. {orphans.GONE}", "red")
                flow = deployment.flow.replace("retrain", "train")
                notify.raise_alarm(self._job, "failure", flow, f"A run crashed. {orphans.GONE}")
                self._close_mlflow_runs()
        orphans.close_orphans(client)
        self._tidy_at = time.monotonic() + _TIDY_SECONDS

    def _close_mlflow_runs(self) -> None:
        with suppress(TextmillError):  # the next training tries too
            tracking.close_orphans(Store(), self._job.name)

    def _stop(self) -> None:
        if self._process:
            self._process.close()
        with suppress(*_FAULTS), self.client() as client:
            if self._process:
                _mark_cancelled(client, self._process.run_id)
            for deployment in self._deployments:
                deployment.close_dead_runs(client)
                deployment.withdraw(client)
            orphans.close_orphans(client)


def _is_cancelling(client: SyncPrefectClient, run_id: UUID) -> bool:
    return client.read_flow_run(run_id).state_type == StateType.CANCELLING


def _mark_cancelled(client: SyncPrefectClient, run_id: UUID) -> None:
    """Prefect takes our SIGTERM for a crash."""
    if client.read_flow_run(run_id).state_type not in (StateType.COMPLETED, StateType.FAILED):
        client.set_flow_run_state(run_id, Cancelled(message="It was stopped."), force=True)

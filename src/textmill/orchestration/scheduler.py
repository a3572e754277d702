"""The loop that executes a job's runs, one at a time, as they fall due on Prefect's server.

Prefect's `Runner`, which `serve` uses, would break two promises of docs/scheduling.md: it executes
every missed run, and its runs outlive it if it is killed. tests/flows/test_prefect_runner.py shows
both.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import State, StateType
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from prefect.states import Cancelled, Suspended

from textmill.config.job import Job
from textmill.config.loading import load_job
from textmill.errors import InputError, TextmillError
from textmill.monitoring import notify
from textmill.orchestration import orphans
from textmill.orchestration.deployment import Deployment, DeploymentDeletedError
from textmill.orchestration.launch import connected
from textmill.orchestration.run_process import RunProcess, log
from textmill.store import tracking
from textmill.store.connection import Store

_POLL_SECONDS = 2
_CLEANUP_SECONDS = 60
_ALARM_SECONDS = 600  # an outage this long is more than a restart
_SPARE_SECONDS = 3600  # a run may take this long beyond three times its budget
_UNTIMED_BUDGET = 8 * 3600  # for a job that has only a number of trials
_OUTAGES = (TextmillError, PrefectException, OSError, EOFError)


class Scheduler:
    """`find_server` returns the API's URL, and restarts the store's server if it has died."""

    def __init__(
        self,
        job: Job,
        job_file: str,
        settings: dict[str, Any],
        deployments: list[Deployment],
        find_server: Callable[[], str],
    ) -> None:
        self._job, self._job_file, self._settings = job, job_file, settings
        self._deployments, self._find_server = deployments, find_server
        self._url = find_server()
        self._process: RunProcess | None = None
        self._next_cleanup = self._deadline = 0.0
        self._outage, self._last_success = "", time.monotonic()

    def run(self) -> None:
        """Poll until KeyboardInterrupt, or until a deployment is deleted."""
        try:
            while True:
                try:
                    self._url = self._find_server()
                    with self._client() as client:
                        while True:
                            self._poll(client)
                except _OUTAGES as error:
                    self._wait_out(str(error))
        except DeploymentDeletedError as deployment:
            news = f"The deployment {deployment} was deleted in Prefect, so the schedule stopped."
            notify.post(self._job, "failure", news)
            raise TextmillError(f"{news} Start it again to recreate the deployment.") from None
        finally:
            self._shut_down()

    @contextmanager
    def _client(self) -> Iterator[SyncPrefectClient]:
        """A client that gives up early, since our loop can restart the server and it cannot."""
        with (
            connected(self._url),
            temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 1}),
            get_client(sync_client=True) as client,
        ):
            yield client

    def _wait_out(self, outage: str) -> None:
        if outage != self._outage:
            log("schedule", f"{outage} Trying again.", "yellow")
        self._outage = outage
        if time.monotonic() - self._last_success > _ALARM_SECONDS:
            news = "No run can start. The output of `textmill schedule` says why."
            notify.raise_alarm(self._job, "failure", "schedule", news)
        time.sleep(_POLL_SECONDS)

    def _poll(self, client: SyncPrefectClient) -> None:
        if self._process:
            self._watch(client, self._process)
        else:
            if time.monotonic() > self._next_cleanup:
                self._close_crashed_runs(client)
            self._start_due_run(client)
        if self._outage:
            notify.clear_alarm(self._job, "failure", "schedule")
        self._outage, self._last_success = "", time.monotonic()

    def _start_due_run(self, client: SyncPrefectClient) -> None:
        for deployment in self._deployments:
            if run := deployment.claim_due_run(client):
                chosen = (run.parameters.get("settings") or {}).items()
                settings = self._settings | {k: value for k, value in chosen if value is not None}
                self._next_cleanup = 0
                self._reload_job(settings)
                parameters = {"job_file": self._job_file, "settings": settings}
                self._process = RunProcess(self._url, deployment.flow, run.id, parameters)
                budget = _UNTIMED_BUDGET if self._job.repeatable else self._job.seconds
                self._deadline = time.monotonic() + 3 * budget + _SPARE_SECONDS
                self._deployments.sort(key=lambda each: each is deployment)  # they take turns
                return
        time.sleep(_POLL_SECONDS)

    def _reload_job(self, settings: dict[str, Any]) -> None:
        """A run that cannot read its job has no webhook, so post to the last one that was read."""
        try:
            self._job = load_job(self._job_file, settings)
            notify.clear_alarm(self._job, "failure", "job")
        except InputError:
            news = "The job file is missing or not valid. The output of the schedule says why."
            notify.raise_alarm(self._job, "failure", "job", news)

    def _watch(self, client: SyncPrefectClient, process: RunProcess) -> None:
        """Wait a moment for the run. Stop it if it hangs, or was stopped in the UI."""
        has_ended = process.ends_within(_POLL_SECONDS)
        is_stuck = not has_ended and time.monotonic() > self._deadline
        state = _read_state(client, process)
        is_paused = state == StateType.PAUSED
        is_cancelled = state in (StateType.CANCELLING, StateType.CANCELLED, None)
        if has_ended or is_stuck or is_paused or is_cancelled:
            self._process = None
            process.close()
        if is_stuck:
            news = "A run was stopped, as it had gone on far beyond its budget."
            notify.raise_alarm(self._job, "failure", "train", news)
        elif is_paused or is_cancelled:
            news = f"A run was {'paused' if is_paused else 'cancelled'} in the UI."
        else:
            return
        _mark_stopped(client, process, resumable=is_paused)
        log(process.flow, news, "yellow")

    def _close_crashed_runs(self, client: SyncPrefectClient) -> None:
        """Called between runs, when any run that Prefect shows as under way must be dead."""
        for deployment in self._deployments:
            if orphans.close_runs_of(client, deployment.id):
                log(deployment.flow, f"Crashed. {orphans.MESSAGE}", "red")
                flow = deployment.flow.replace("retrain", "train")
                notify.raise_alarm(self._job, "failure", flow, f"A run crashed. {orphans.MESSAGE}")
                with suppress(TextmillError):  # the next training tries too
                    tracking.close_orphans(Store(), self._job.name)
        orphans.close_orphans(client)
        self._next_cleanup = time.monotonic() + _CLEANUP_SECONDS

    def _shut_down(self) -> None:
        """The deployments stay as they are, so that a run that is missed meanwhile is queued."""
        if process := self._process:
            process.close()
            with suppress(*_OUTAGES), self._client() as client:
                _mark_stopped(client, process, resumable=False)
                orphans.close_orphans(client)


def _read_state(client: SyncPrefectClient, process: RunProcess) -> StateType | None:
    """The state of the process's run, or None if the run was deleted."""
    with suppress(ObjectNotFound):
        return client.read_flow_run(process.run_id).state_type
    return None


def _mark_stopped(client: SyncPrefectClient, process: RunProcess, *, resumable: bool) -> None:
    """Correct the state of a run that we ended, since Prefect records SIGTERM as a crash."""
    if _read_state(client, process) not in (StateType.COMPLETED, StateType.FAILED, None):
        # Resuming a suspended run queues it again.
        state: State[None] = Suspended() if resumable else Cancelled(message="It was stopped.")
        client.set_flow_run_state(process.run_id, state, force=True)

"""`textmill schedule`: starts a Prefect server, publishes the job's deployments and serves them."""

import hashlib
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from textmill.config.job import Job
from textmill.config.loading import is_job_file, load_job
from textmill.data.sources import locate
from textmill.errors import InputError
from textmill.orchestration.launch import configured_server, connected, importing_prefect
from textmill.orchestration.server import store_server
from textmill.store.connection import Store
from textmill.store.locks import file_lock
from textmill.system.environment import expand_variables, home
from textmill.system.terminal import note, show, tell

with importing_prefect():
    from prefect import get_client
    from prefect.settings import PREFECT_UI_URL

    from textmill.orchestration.deployment import Deployment
    from textmill.orchestration.run_process import start_fork_server
    from textmill.orchestration.scheduler import Scheduler
    from textmill.orchestration.timetable import schedules_by_flow


def schedule(job_file: str, settings: dict[str, Any], port: int | None) -> None:
    """Serve the job until Ctrl-C or SIGTERM. `settings` override its keys at each run."""
    if not is_job_file(job_file):
        raise InputError(f"schedule takes a job file. Make one with: textmill init {job_file}")
    job, store = load_job(job_file, settings), Store()
    schedules = schedules_by_flow(job)
    _check_sources(job)

    def refuse() -> NoReturn:
        raise InputError(f"{job.name} is already scheduled in {home()}. Stop that command first.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(file_lock(home(), "schedule", job.name, refuse))
        start_fork_server()
        url = configured_server()
        find_server: Callable[[], str] = (lambda: url) if url else _start_server(port, stack)
        name = f"{job.name}-{_store_id(store)}" if url else job.name
        deployments = [Deployment(flow, name, each) for flow, each in schedules.items()]
        with connected(find_server()), get_client(sync_client=True) as client:
            lines = [each.publish(client, job_file) for each in deployments]
        show(f"The Prefect UI is at {_ui_address(find_server())}", style="bold")
        for line in lines:
            show(line)
        Scheduler(job, str(Path(job_file).absolute()), settings, deployments, find_server).run()


def _check_sources(job: Job) -> None:
    """Report an unset variable or a missing file now, instead of at the first run."""
    for setting in filter(None, [job.data, job.webhook, job.drift.data]):
        expand_variables(setting)
    if not job.query:
        try:
            locate(job.data)
        except InputError as error:
            note(f"{error} Runs will fail until it is there.")


def _start_server(port: int | None, stack: ExitStack) -> Callable[[], str]:
    """Start the store's server. Returns a function that gives its URL, restarting it if need be."""
    server = store_server()
    stack.enter_context(server.in_use())
    server.start(port)
    actual_port = urlsplit(server.wait_until_ready()).port
    if port and actual_port != port:
        tell(f"This store's server is already on port {actual_port}, so that one is shared.")

    def find_server() -> str:
        server.start(actual_port)
        return server.wait_until_ready()

    return find_server


def _store_id(store: Store) -> str:
    """A short hash that tells apart two stores' jobs of the same name on one Prefect server."""
    place = f"{socket.gethostname()} {store}" if store.database else str(store)
    return hashlib.sha256(place.encode()).hexdigest()[:6]


def _ui_address(url: str) -> str:
    """The address of a server's UI, with no password in it."""
    is_configured = url == os.environ.get("PREFECT_API_URL")
    address = urlsplit((is_configured and PREFECT_UI_URL.value()) or url)
    host, path = address.netloc.rpartition("@")[2], address.path.rstrip("/").removesuffix("/api")
    return f"{address.scheme}://{host}{path}"

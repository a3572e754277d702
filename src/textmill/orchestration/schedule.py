"""`textmill schedule`: a Prefect server, the job's deployments, and the loop that serves them."""

import hashlib
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from textmill.config.loading import is_job_file, load_job
from textmill.data.sources import locate
from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.orchestration.launch import importing_prefect, users_server
from textmill.orchestration.run_process import warm_up
from textmill.orchestration.store_server import StoreServer
from textmill.orchestration.timetable import timetables
from textmill.store.connection import Store
from textmill.store.locks import file_lock
from textmill.system.environment import expand_variables, home
from textmill.system.terminal import show, tell


def schedule(job_file: str, settings: dict[str, Any], port: int | None) -> None:
    """Serve the job until Ctrl-C or SIGTERM. `settings` override its keys at each run."""
    if not is_job_file(job_file):
        raise InputError(f"schedule takes a job file. Make one with: textmill init {job_file}")
    job = load_job(job_file, settings)
    times = timetables(job)
    # What is wrong with these should be said now, and not at three in the morning.
    store = Store()
    for setting in filter(None, [job.data, job.webhook, job.drift.data]):
        expand_variables(setting)
    if not job.query:
        try:
            locate(job.data)
        except InputError as error:
            tell(f"{error} Runs will fail until it is there.", style="yellow")

    def refuse() -> NoReturn:
        raise InputError(f"{job.name} is already scheduled in {home()}. Stop that command first.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(file_lock(home(), "schedule", job.name, refuse))
        warm_up()
        with importing_prefect():
            from textmill.orchestration.deployment import Deployment
            from textmill.orchestration.scheduler import Scheduler

        server, named = StoreServer(), users_server()
        find_server: Callable[[], str] = (
            (lambda: named) if named else _keep_running(server, port, stack)
        )
        parameters = {"job_file": str(Path(job_file).absolute()), "settings": settings}
        name = f"{job.name}-{_code_of(store)}" if named else job.name
        deployments = [Deployment(flow, name, times[flow]) for flow in times]
        scheduler = Scheduler(job, parameters, deployments, find_server)
        try:
            with scheduler.client(retries=4) as client:
                firsts = [each.publish(client, job_file) for each in deployments]
        except UnavailableError:
            if named or server.url:
                raise
            raise TextmillError(f"Prefect's server did not start: {server.last_words}") from None
        show(f"The Prefect UI is at {_ui_address(find_server())}", style="bold")
        for each, first in zip(deployments, firsts, strict=True):
            due = f"{first:%Y-%m-%d %H:%M %Z}" if first else "now"
            show(f"{each.flow} {job.name} runs {each.timetable}. Next run: {due}")
        scheduler.run()


def _keep_running(server: StoreServer, port: int | None, stack: ExitStack) -> Callable[[], str]:
    stack.enter_context(server.in_use())
    found = urlsplit(server.start(port)).port
    if port and found != port:
        tell(f"This store's server is already on port {found}, so that one is shared.")
    return lambda: server.start(found)


def _code_of(store: Store) -> str:
    """On a shared server, another store may have a job of the same name."""
    place = f"{socket.gethostname()} {store}" if store.database else str(store)
    return hashlib.sha256(place.encode()).hexdigest()[:6]


def _ui_address(url: str) -> str:
    from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL

    address = urlsplit((PREFECT_API_URL.value() and PREFECT_UI_URL.value()) or url)
    host, path = address.netloc.rpartition("@")[2], address.path.rstrip("/").removesuffix("/api")
    return f"{address.scheme}://{host}{path}"

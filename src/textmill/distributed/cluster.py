"""Runs calls on the workers of an existing Dask cluster.

Dask carries the data and the calls, and frees them when the driver disconnects. We choose each
call's worker and scatter the data to that worker alone, because leaving both to Dask breaks what
docs/teams.md promises: it cuts broadcast data back to one copy within seconds (dropping the cached
features with it), cancels the calls if that copy's worker dies, and leaves calls waiting on a
paused worker. tests/integration/test_cluster.py holds those promises.

Calls are plain Dask tasks on prefect-dask's client. As Prefect tasks they would each cost about as
much as a small trial, and every worker would need to reach Prefect's server.
"""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from textmill.distributed.pickling import VERSION, Pickled, SharedValues
from textmill.errors import InputError, UnavailableError, require_extra
from textmill.system.environment import expand_variables, without_secrets
from textmill.training.workers import FatalCallError, Workers, local_workers

T = TypeVar("T")
CONNECT_SECONDS = 15.0
TIMEOUT_SECONDS = 30.0  # for a silent worker, a silent scheduler, or a cluster with no worker
PAUSE_SECONDS = 5.0  # for a worker that Dask has paused, once it has finished its running calls
ATTEMPTS = 4  # for each call, as with Dask's default `allowed-failures`
_POLL_SECONDS = 0.5
_MAX_CALLS = 1024  # in flight at once


@contextmanager
def open_workers(address: str | None) -> Iterator[Workers]:
    """Yield the cluster whose scheduler is at `address`, or else this machine's cores."""
    if not address:
        with local_workers() as workers:
            yield workers
        return
    require_extra("dask", "prefect_dask", "A cluster")
    with _quiet_dask(), _connect(address) as client, threadpool_limits(1, "blas"):
        cluster = Cluster(client, without_secrets(address))
        try:
            yield cluster
        finally:
            cluster.close()


@dataclass(eq=False)
class _Worker:
    """A Dask worker's state, and what this run has sent to it."""

    address: str
    threads: int
    calls: int = 0  # ours that are in flight there
    data: dict[Pickled, Any] = field(default_factory=dict)  # a Dask future for each shared value
    sending: threading.Lock = field(default_factory=threading.Lock)
    paused: bool = False
    heartbeat: float = 0  # the time of its last one, by the scheduler's clock
    deadline: float = math.inf  # when it counts as stalled, unless it shows signs of work

    def update(self, info: dict[str, Any]) -> None:
        """Take in what the scheduler says of this worker."""
        now, self.paused = time.monotonic(), info["status"] != "running"
        if self.paused and not info["metrics"].get("task_counts", {}).get("executing"):
            self.deadline = min(self.deadline, now + PAUSE_SECONDS)
        elif info["last_seen"] != self.heartbeat:
            self.deadline = now + TIMEOUT_SECONDS
        self.heartbeat = info["last_seen"]


class Cluster:
    """A Dask cluster as `Workers`. A call whose worker dies or stalls is run again on another."""

    remote = True

    def __init__(self, client: Any, name: str) -> None:
        self.bytes_sent: Counter[str] = Counter()  # of shared data, by worker
        self._client, self._name = client, name
        self._shared = SharedValues()
        self._calls = ThreadPoolExecutor(_MAX_CALLS, "cluster-call")
        self._waits = ThreadPoolExecutor(_MAX_CALLS, "cluster-wait")
        self._lock = threading.RLock()
        self._workers: dict[str, _Worker] = {}
        self._polled = -math.inf
        self._lost = False

    @property
    def slots(self) -> int:
        return max(sum(each.threads for each in self._live_workers() if not each.paused), 1)

    def share(self, value: T) -> T:
        self._shared.add(value)
        return value

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._calls.submit(self._run, self._shared.dumps((function, arguments)))

    def close(self) -> None:
        """Stop waiting for results. The cluster itself stays up."""
        self._lost = True
        self._calls.shutdown(wait=False, cancel_futures=True)

    def _run(self, call: Pickled) -> Any:
        from distributed import KilledWorker

        for _ in range(ATTEMPTS):
            worker, task = self._take_worker(), None
            try:
                task = self._wait(worker, self._send, worker, call)
                return self._wait(worker, task.result)
            except (CancelledError, KilledWorker) as error:
                failure, worker.data, self._polled = error, {}, -math.inf
                if task:
                    task.cancel()
            except ImportError as error:
                raise InputError(
                    f"The worker {worker.address} of the cluster at {self._name} cannot run this "
                    f"job: {error}. Install textmill {VERSION} on every worker, and restart them."
                ) from None
            finally:
                with self._lock:
                    worker.calls -= 1
        if isinstance(failure.__cause__, OSError):
            raise self._error(f"cannot pass the data to {worker.address}: {failure.__cause__}")
        raise FatalCallError(
            f"every worker of the cluster at {self._name} that took this work died or stalled, "
            "most likely for lack of memory"
        )

    def _take_worker(self) -> _Worker:
        """Return the least busy worker, waiting for one if need be, and count a call against it."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with self._lock:
                if ready := [each for each in self._live_workers() if not each.paused]:
                    worker = min(ready, key=lambda each: (each.calls / each.threads, not each.data))
                    worker.calls += 1
                    return worker
            time.sleep(_POLL_SECONDS)
        advice = "Start some"
        if self._workers:
            advice = "Its workers are paused for lack of memory, or silent. Restart them with more"
        raise self._error(
            f"has had no worker for {TIMEOUT_SECONDS:g} s. {advice}, or leave out --cluster"
        )

    def _wait(self, worker: _Worker, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that blocks on `worker`. Raise CancelledError if that dies or stalls."""
        result = self._waits.submit(function, *arguments)
        while not wait([result], _POLL_SECONDS).done:
            if worker not in self._live_workers():
                raise CancelledError
        return result.result()

    def _send(self, worker: _Worker, call: Pickled) -> Any:
        """Send a call, and any shared data that the worker lacks. Return the call's Dask future."""
        data, here = worker.data, {"workers": [worker.address], "pure": False}

        def upload(value: Pickled) -> Any:
            if value not in data:
                references = [upload(each) for each in value.references]
                content = self._client.scatter(value.content, [worker.address], hash=False)
                data[value] = self._client.submit(_task(False), content, *references, **here)
                self.bytes_sent[worker.address] += len(value.content)
            return data[value]

        try:
            with worker.sending:  # its other calls need the same data
                references = [upload(each) for each in call.references]
        except (OSError, KeyError) as error:  # KeyError: the scheduler has just lost the worker
            raise CancelledError from error
        return self._client.submit(_task(True), call.content, *references, **here)

    def _live_workers(self) -> list[_Worker]:
        """Return the workers that have neither left nor stalled."""
        with self._lock:
            if not self._lost and time.monotonic() - self._polled >= _POLL_SECONDS:
                self._poll()
            if self._lost or self._client.status != "running":
                raise self._error("was lost: its scheduler stopped, restarted or does not answer")
            return [each for each in self._workers.values() if each.deadline > self._polled]

    def _poll(self) -> None:
        try:  # Client.scheduler_info() asks the same, but takes no timeout
            ask = self._client.scheduler.identity
            infos = self._client.sync(ask, callback_timeout=TIMEOUT_SECONDS)["workers"]
        except (OSError, CancelledError, AttributeError):  # a closed client has no `scheduler`
            self._lost = True
            return
        known, self._workers, self._polled = self._workers, {}, time.monotonic()
        for address, info in infos.items():
            self._workers[address] = known.get(address) or _Worker(address, info["nthreads"])
            self._workers[address].update(info)

    def _error(self, what: str) -> UnavailableError:
        return UnavailableError(f"The cluster at {self._name} {what}.")


def _task(is_call: bool) -> Callable[..., Any]:
    """Return the function that a worker runs to unpickle a shared value, or to make a call.

    A local function is pickled whole, so the scheduler does not need textmill to read it.
    """
    wanted = VERSION

    def textmill(content: bytes, *references: Any) -> Any:
        from textmill.distributed import pickling

        if wanted != pickling.VERSION:
            raise ImportError(f"it has textmill {pickling.VERSION}")
        value = pickling.loads(content, references)
        return value[0](*value[1]) if is_call else value

    return textmill


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    """Yield a Dask client for the scheduler at `address`."""
    from prefect_dask import DaskTaskRunner

    runner = DaskTaskRunner(
        address=expand_variables(address), client_kwargs={"timeout": CONNECT_SECONDS}
    )
    with ExitStack() as stack:
        try:
            client = stack.enter_context(runner).client
        except OSError:
            raise UnavailableError(
                f"The cluster at {without_secrets(address)} cannot be reached: no Dask scheduler "
                f"answered in {CONNECT_SECONDS:g} s."
            ) from None
        except (ValueError, TypeError):
            raise InputError(
                "--cluster takes a Dask scheduler's address, such as tcp://host:8786 (tls:// needs "
                f"Dask's certificate settings), and {without_secrets(address)!r} cannot be used."
            ) from None
        yield client


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Keep Dask's log and warnings off the terminal. Failures are reported as our own errors."""
    import dask.config
    import distributed

    def hide(_: logging.LogRecord) -> bool:
        return False

    with ExitStack() as stack:
        for handler in logging.getLogger(distributed.__name__).handlers:
            handler.addFilter(hide)
            stack.callback(handler.removeFilter, hide)
        # A call that scores part of a file carries its rows, which Dask would warn about.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            yield

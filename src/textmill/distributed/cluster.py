"""Workers on an existing Dask cluster.

Dask places every call, and runs it again if its worker dies. A worker that lacks a call's data says
so and is sent it, which serves the first workers, late ones and restarted ones alike.

Calls are plain Dask tasks on prefect-dask's client. As Prefect tasks they would each cost about as
much as a small trial, and every worker would need a way to Prefect's server.
"""

import logging
import pickle
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar, cast

from threadpoolctl import threadpool_limits

from textmill.distributed import parcels
from textmill.errors import InputError, UnavailableError, require_extra
from textmill.system.environment import expand_variables, without_secrets
from textmill.training.workers import FatalCallError, Workers, local_workers

T = TypeVar("T")
CONNECT_SECONDS = 15.0
PATIENCE_SECONDS = 30.0  # with no worker at all, or no word from the scheduler
_POLL_SECONDS = 0.5
_FAREWELL_SECONDS = 5.0
_MOST_CALLS = 1024  # in flight; each has a thread that waits for it
_SEND_ATTEMPTS = 3


@contextmanager
def open_workers(address: str | None) -> Iterator[Workers]:
    """The cluster whose scheduler is at `address`, or else this machine's cores."""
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


class Cluster:
    remote = True

    def __init__(self, client: Any, name: str) -> None:
        self.bytes_sent: defaultdict[str, int] = defaultdict(int)  # of shared data, by worker
        self._client, self._name = client, name
        self._executor = client.get_executor(pure=False)
        self._entry = _entry_point()
        self._parcels = parcels.Parcels()
        self._waiters = ThreadPoolExecutor(_MOST_CALLS, "cluster")
        self._sending: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._closed = False
        self._threads: dict[str, int] = {}
        self._counted, self._last_worker_seen = -_POLL_SECONDS, time.monotonic()

    @property
    def slots(self) -> int:
        return max(sum(self._workers().values()), 1)

    def share(self, value: T) -> T:
        self._parcels.share(value)
        return value

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._waiters.submit(self._call, self._parcels.pack((function, arguments)))

    def close(self) -> None:
        """Free the workers' memory. The cluster itself is someone else's, and stays up."""
        self._closed = True
        self._waiters.shutdown(wait=False, cancel_futures=True)
        with suppress(OSError, CancelledError):
            if self._client.status == "running":
                alive = self._client.nthreads(callback_timeout=_FAREWELL_SECONDS)
                self._client.run(
                    parcels.forget,
                    list(self._parcels.by_token),
                    workers=[worker for worker in alive if worker in self.bytes_sent],
                    on_error="ignore",
                    callback_timeout=_FAREWELL_SECONDS,
                )

    def _call(self, call: parcels.Packed) -> Any:
        failures = 0
        while True:
            worker, fault, result = self._run_somewhere(call)
            if fault:
                raise InputError(
                    f"The worker {worker} of the cluster at {self._name} {fault}. Install "
                    f"textmill {parcels.running_version()} on every worker, and restart them."
                )
            if result is not None:
                return pickle.loads(result)
            try:
                self._supply(worker, call.needs)
            except OSError as error:  # most likely it has just died, and another takes the call
                if (failures := failures + 1) == _SEND_ATTEMPTS:
                    raise self._fault(f"cannot pass the data to {worker}: {error}") from None

    def _run_somewhere(self, call: parcels.Packed) -> tuple[str, str | None, bytes | None]:
        from distributed import KilledWorker

        self._workers()
        request = parcels.running_version(), call.content, " ".join(call.needs)
        reply = self._executor.submit(self._entry, *request)
        while not wait([reply], _POLL_SECONDS).done:
            self._workers()
        try:
            return cast(tuple[str, str | None, bytes | None], reply.result())
        except CancelledError:
            raise self._fault("was lost: its scheduler stopped or restarted") from None
        except KilledWorker:
            raise FatalCallError(
                f"every worker of the cluster at {self._name} that took this work died, "
                "most likely for lack of memory"
            ) from None

    def _supply(self, worker: str, tokens: frozenset[str]) -> None:
        with self._sending[worker]:  # its other threads are asking for the same
            lacking = self._client.run(parcels.lacking, list(tokens), workers=[worker])[worker]
            if contents := {token: self._parcels.by_token[token].content for token in lacking}:
                self.bytes_sent[worker] += sum(map(len, contents.values()))
                self._client.run(parcels.receive, contents, workers=[worker])

    def _workers(self) -> dict[str, int]:
        """Each worker's threads. Raises once waiting for a result has become hopeless."""
        if self._closed or self._client.status != "running":
            raise self._fault("was lost: its scheduler stopped or restarted")
        if time.monotonic() - self._counted >= _POLL_SECONDS:
            try:
                self._threads = self._client.nthreads(callback_timeout=PATIENCE_SECONDS)
            except (OSError, CancelledError):
                raise self._fault("was lost: its scheduler does not answer") from None
            now = time.monotonic()
            if self._threads or now - self._counted > PATIENCE_SECONDS:  # or nobody was looking
                self._last_worker_seen = now
            self._counted = now
        if self._counted - self._last_worker_seen > PATIENCE_SECONDS:
            raise self._fault(
                f"has had no worker for {PATIENCE_SECONDS:g} s. Start some, or leave out --cluster"
            )
        return self._threads

    def _fault(self, what: str) -> UnavailableError:
        return UnavailableError(f"The cluster at {self._name} {what}.")


def _entry_point() -> Callable[..., Any]:
    """A local function travels whole, so neither the scheduler nor a worker needs us to read it."""

    def textmill(version: str, call: bytes, needs: str) -> tuple[str, str | None, bytes | None]:
        from distributed import get_worker

        worker = get_worker().address
        try:
            from textmill.distributed.parcels import answer, running_version

            if running_version() != version:
                return worker, f"has textmill {running_version()}", None
            return worker, None, answer(call, needs.split())
        except ImportError as error:
            return worker, f"lacks textmill or a package that this job needs ({error})", None

    return textmill


@contextmanager
def _connect(address: str) -> Iterator[Any]:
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
    import dask.config
    import distributed

    def nothing(_: logging.LogRecord) -> bool:
        return False

    with ExitStack() as stack:
        for handler in logging.getLogger(distributed.__name__).handlers:
            handler.addFilter(nothing)
            stack.callback(handler.removeFilter, nothing)
        # A chunk of a file that is being scored is as large as it should be.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            yield

"""A team's services, each a real process on loopback with a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import httpx

HOST = "127.0.0.1"
_START_SECONDS = 240


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def python(module, arguments):
    return [sys.executable, "-m", module, *arguments.split()]


class Service:
    """Started when it is made. Several can start side by side before any is waited for."""

    def __init__(self, command, folder, environment=(), stop_signal=signal.SIGKILL, **options):
        self.log = Path(folder) / "service.log"
        self._stop_signal = stop_signal
        self._arguments = [str(each) for each in command]
        self._options = options | {"cwd": folder, "env": os.environ | dict(environment)}
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._arguments, stdout=log, stderr=log, start_new_session=True, **self._options
            )

    def wait_until(self, is_ready):
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            alive = self.process.poll() is None
            assert alive and time.monotonic() < deadline, self.log.read_text()[-4000:]
            time.sleep(0.1)

    def stop(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, self._stop_signal)
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Postgres(Service):
    def __init__(self):
        self.port, self.password = free_port(), uuid.uuid4().hex
        # It refuses to run as root, and its own user cannot enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="textmill-postgres-"))
        owner = {"user": "postgres"} if os.geteuid() == 0 else {}
        (self._folder / "password").write_text(self.password)
        if owner:
            shutil.chown(self._folder, **owner)
        setup = "-D data -U team --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [_program("initdb"), *setup.split()],
            cwd=self._folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **owner,
        )
        options = f"-D data -h {HOST} -p {self.port} -c unix_socket_directories= -c fsync=off"
        command = [_program("postgres"), *options.split()]
        super().__init__(command, self._folder, stop_signal=signal.SIGINT, **owner)

    def start(self):
        super().start()
        probe = [_program("pg_isready"), "-q", "-h", HOST, "-p", str(self.port)]
        self.wait_until(lambda: subprocess.run(probe).returncode == 0)

    def url(self, database, scheme="postgresql"):
        return f"{scheme}://team:{self.password}@{HOST}:{self.port}/{database}"

    def sql(self, database, statement, *values):
        import psycopg2

        with closing(psycopg2.connect(self.url(database))) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)


def _program(name):
    """Debian keeps PostgreSQL's server programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")) or [shutil.which(name)]
    assert found[-1], "These tests need PostgreSQL: apt-get install postgresql"
    return found[-1]


class Cluster(Service):
    """`dask scheduler`, and the workers that are added to it."""

    def __init__(self, folder):
        from distributed import Client

        self._folder, self.workers, port = folder, [], free_port()
        self.address = f"tcp://{HOST}:{port}"
        self._on_loopback = f"--host {HOST} --no-dashboard --dashboard-address {HOST}:0"
        super().__init__(python("dask", f"scheduler --port {port} {self._on_loopback}"), folder)
        self.client = Client(self.address, timeout=_START_SECONDS, set_as_default=False)

    def add_worker(self, **environment):
        """It has no store, cache or working folder in common with the driver or another worker."""
        folder = self._folder / f"worker-{len(self.workers)}"
        folder.mkdir()
        own = {"TEXTMILL_HOME": str(folder / "home"), "TEXTMILL_CACHE": str(folder / "cache")}
        own |= {"NLTK_DATA": "", "MLFLOW_TRACKING_URI": "", "OPENBLAS_NUM_THREADS": "1"}
        port = free_port()
        options = f"--worker-port {port} --nthreads 1 --no-nanny --local-directory ."
        command = python("dask", f"worker {self.address} {options} {self._on_loopback}")
        worker = Service(command, folder, own | environment)
        worker.address = f"tcp://{HOST}:{port}"
        self.workers.append(worker)
        return worker

    def live_workers(self):
        live = [worker for worker in self.workers if worker.process.poll() is None]
        self.wait_until(lambda: set(self.client.nthreads()) == {each.address for each in live})
        return live

    def __exit__(self, *_):
        self.client.close()
        for worker in self.workers:
            worker.stop()
        self.stop()

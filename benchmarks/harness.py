"""What the benchmarks share: commands run under a clock and a memory gauge, and Markdown tables."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from textmill.system.environment import cache_folder, cores

FOLDER = Path(__file__).resolve().parent
TEXTMILL = (sys.executable, "-m", "textmill")
_SHARED_SERVICES = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "TEXTMILL_STUDY_URL")
_SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # the peak of the whole tree's resident memory; shared pages count in each
    output: str
    stopped: bool
    fault: str | None

    def checked(self) -> "Run":
        if self.fault:
            sys.exit(f"A command {self.fault}.")
        return self

    def json(self) -> Any:
        """The object that ends the output: a peer's libraries may print before it."""
        start = self.output.rfind("\n{") + 1
        return json.loads(self.checked().output[start:])


class _Watcher(threading.Thread):
    """Samples the memory of a process and its descendants, and ends them at the time limit."""

    def __init__(self, root: psutil.Process, limit: float) -> None:
        super().__init__(daemon=True)
        self.peak_bytes, self.overran, self.done = 0, False, threading.Event()
        self._root, self._tree = root, {root}
        self._deadline = time.monotonic() + limit

    def run(self) -> None:
        while not self.done.wait(_SAMPLE_SECONDS) and not self.overran:
            self.peak_bytes = max(self.peak_bytes, self._resident_bytes())
            self.overran = time.monotonic() > self._deadline
        for process in self._tree:  # a straggler would slow whatever is measured next
            with suppress(psutil.Error):
                process.kill()

    def _resident_bytes(self) -> int:
        with suppress(psutil.Error):
            self._tree.update(self._root.children(recursive=True))
        total = 0
        for process in self._tree:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total


def run(*command: object, limit: float = float("inf")) -> Run:
    """Run a command to its end, or for `limit` seconds. Its errors are shown only if it fails."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        )
        watcher = _Watcher(psutil.Process(process.pid), limit)
        watcher.start()
        try:
            status = process.wait()
            seconds = time.perf_counter() - started
        finally:
            watcher.done.set()
            watcher.join()
        stopped, fault = bool(status and watcher.overran), None
        if stopped:
            fault = f"was stopped after {seconds:.0f} s"
        elif status:
            fault = f"failed with exit status {status}"
            errors.seek(0)
            progress(errors.read()[-3000:])
        output.seek(0)
        return Run(seconds, watcher.peak_bytes / 1e6, output.read(), stopped, fault)


@contextmanager
def fresh_store() -> Iterator[Path]:
    """A scratch folder. Until it is removed, textmill's store is a new one inside it."""
    for variable in _SHARED_SERVICES:
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory(prefix="textmill-benchmark-") as folder:
        os.environ["TEXTMILL_HOME"] = str(Path(folder, "store"))
        yield Path(folder)


def peer_command(environment: Path) -> tuple[Path, Path]:
    """How to start `peer_systems.py`. Its environment is made, or brought up to date, first."""
    python, requirements = environment / "bin" / "python", FOLDER / "peers-requirements.txt"
    installed = environment / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        if not shutil.which("uv"):
            sys.exit("Making the peers' environment needs uv on PATH.")
        progress(f"Installing the peers in {environment}")
        if not python.exists():
            run("uv", "venv", "--python", sys.executable, environment).checked()
        install = ("uv", "pip", "install", "--compile-bytecode", "--python", python)
        run(*install, "--requirement", requirements).checked()
        shutil.copy(requirements, installed)
    return python, FOLDER / "peer_systems.py"


def argument_parser(
    description: str | None, *, with_peers: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=_folder, metavar="DATA", help="holds a folder for each set")
    if with_peers:
        parser.add_argument(
            "--peers-env",
            type=Path,
            default=cache_folder() / "peers",
            metavar="DIR",
            help="the peers' environment, made if missing (default: %(default)s)",
        )
    return parser


def _folder(name: str) -> Path:
    if not Path(name).is_dir():
        raise argparse.ArgumentTypeError(f"{name} is not a folder")
    return Path(name).resolve()


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = model[1]
    return (
        f"{processor}, {cores()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, words: int = 1) -> str:
    """Markdown. The first `words` columns are aligned left, and the figures after them right."""
    rule = ["---"] * words + ["---:"] * (len(header) - words)
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, rule, *rows])


def percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}"


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)

"""`textmill serve` against `mlflow models serve`, in one run on loopback. Needs wrk.

    python benchmarks/serving.py DATA [--text COL] [--label COL] [--seconds N] [--workers N]

Both learn from DATA: textmill a `fast` model, and MLflow's side a plain TF-IDF and
logistic-regression pipeline. Each request holds one text, and no two hold the same.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from textmill.api import open_registry
from textmill.config.reading import ReadOptions
from textmill.data.reading import read_table
from textmill.store.registry import Registry
from textmill.store.tracking import start_run
from textmill.system.environment import cores

NAME = "benchmark"
PROMOTIONS = 20
WRK_SCRIPT = """
local texts, sent, key = {}, 0, nil
function init(args)
  for line in io.lines(args[1]) do texts[#texts + 1] = line:sub(1, -2) end
  key = args[2]
  wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
end
function request()
  sent = sent + 1
  local text = texts[sent % #texts + 1] .. " " .. sent .. '"'
  local start = key == "ids" and '{"ids":["id-' .. sent .. '"],"texts' or '{"' .. key
  return wrk.format(nil, nil, nil, start .. '":[' .. text .. "]}")
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass(frozen=True)
class Load:
    requests: float
    seconds: float
    median_ms: float
    p99_ms: float
    failed: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


@dataclass(frozen=True)
class Endpoint:
    process: psutil.Process
    url: str
    key: str  # the field that holds the texts, or `ids` to send `texts` with an id each
    folder: Path

    def ask(self) -> httpx.Response:
        body = {"texts" if self.key == "ids" else self.key: ["hello"]}
        return httpx.post(self.url, json=body, trust_env=False).raise_for_status()

    def resident_mb(self) -> float:
        family = [self.process, *self.process.children(recursive=True)]
        return sum(each.memory_info().rss for each in family) / 1e6

    def start_load(self, connections: int, seconds: int) -> subprocess.Popen[str]:
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-swrk.lua"]
        command = ["wrk", *options, self.url, "--", "texts", self.key]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True)

    def load(self, connections: int, seconds: int) -> Load:
        return finish(self.start_load(connections, seconds))


def finish(wrk: subprocess.Popen[str]) -> Load:
    return Load(*map(float, wrk.communicate()[0].splitlines()[-1].split()))


def wait_for(condition: Callable[[], object], seconds: float) -> float:
    start = time.monotonic()
    while time.monotonic() < start + seconds:
        with suppress(httpx.TransportError):
            if condition():
                return time.monotonic() - start
        time.sleep(0.02)
    raise TimeoutError(f"The server did not answer as it should within {seconds} s.")


@contextmanager
def serving(command: list[str], path: str, key: str, folder: Path) -> Iterator[Endpoint]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (folder / "server.log").open("w+") as log:
        process = psutil.Popen([*command, "--port", str(port)], stdout=log, stderr=log)
        endpoint = Endpoint(process, f"http://127.0.0.1:{port}{path}", key, folder)
        try:
            wait_for(lambda: process.poll() is not None or endpoint.ask(), 120)
            if process.returncode is not None:
                sys.exit((folder / "server.log").read_text())
            yield endpoint
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in [*process.children(recursive=True), process]:
                    each.kill()
            process.wait()


def save_stock_model(texts: list[str], labels: list[str], path: Path) -> None:
    import mlflow.sklearn
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=300)).fit(texts, labels)
    mlflow.sklearn.save_model(
        pipeline, str(path), serialization_format="cloudpickle", pip_requirements=[]
    )


def measure(endpoint: Endpoint, seconds: int) -> tuple[Load, Load, float]:
    endpoint.load(32, 1)  # to warm up
    return endpoint.load(1, seconds), endpoint.load(32, seconds), endpoint.resident_mb()


def promote_under_load(endpoint: Endpoint, registry: Registry) -> dict[str, str]:
    """Alternate between two versions. A server loads each afresh every time."""
    memory, delays = [endpoint.resident_mb()], []
    wrk = endpoint.start_load(32, 20 * PROMOTIONS)
    try:
        for number in [2, 1] * (PROMOTIONS // 2):
            registry.promote(NAME, number, automatic=False)
            delays.append(wait_for(lambda n=number: endpoint.ask().json()["version"] == n, 20))
            time.sleep(0.7)  # the old version is let go once its last request is over
            memory.append(endpoint.resident_mb())
    finally:
        wrk.send_signal(signal.SIGINT)  # it stops and reports
    load = finish(wrk)
    return {
        "Requests": f"{load.requests:,.0f}",
        "Failed requests": f"{load.failed:,.0f}",
        "99th percentile latency (ms)": f"{load.p99_ms:.2f}",
        "Longest wait for the new version (s)": f"{max(delays):.2f}",
        "Resident memory before, halfway and after (MB)": ", ".join(
            f"{size:.0f}" for size in memory[:: PROMOTIONS // 2]
        ),
    }


def report(ours: tuple[Load, Load, float], stock: tuple[Load, Load, float]) -> None:
    columns = [
        (busy.rate, busy.p99_ms, alone.median_ms, memory, alone.failed + busy.failed)
        for alone, busy, memory in (ours, stock)
    ]
    measures = {
        "Requests/s, 32 connections": 0,
        "99th percentile latency, 32 connections (ms)": 2,
        "Median latency, 1 connection (ms)": 2,
        "Resident memory (MB)": 0,
        "Failed requests": 0,
    }
    print("| | `textmill serve` | `mlflow models serve` | Ratio |\n|---|---:|---:|---:|")
    for (name, digits), mine, theirs in zip(measures.items(), *columns, strict=True):
        ratio = f"{mine / theirs:.3g}" if theirs else ""
        print(f"| {name} | {mine:,.{digits}f} | {theirs:,.{digits}f} | {ratio} |")


def run(args: argparse.Namespace, folder: Path) -> None:
    table = read_table(args.data, ReadOptions(), expected=[args.text, args.label])
    texts, labels = table[args.text].tolist(), table[args.label].tolist()
    (folder / "texts").write_text("".join(json.dumps(text) + "\n" for text in texts))
    (folder / "wrk.lua").write_text(WRK_SCRIPT)
    save_stock_model(texts, labels, folder / "stock")
    job = ["--name", NAME, "--text", args.text, "--label", args.label, "--preset", "fast"]
    train = ["textmill", "train", args.data, *job, "--budget", str(args.budget)]
    subprocess.run(train, check=True, stdout=sys.stderr)
    registry = open_registry()
    champion = registry.promote(NAME, 1, automatic=False)
    with start_run(open_registry().store, NAME, "copy", {}) as copy:
        registry.register(NAME, copy.id, registry.load(champion), {}, {})

    workers = ["--workers", str(args.workers)]
    command = ["mlflow", "models", "serve", "-m", str(folder / "stock"), "--env-manager=local"]
    with serving([*command, *workers], "/invocations", "inputs", folder) as endpoint:
        stock = measure(endpoint, args.seconds)
    with serving(["textmill", "serve", NAME, *workers], "/predict", "texts", folder) as endpoint:
        ours = measure(endpoint, args.seconds)
        promotions = promote_under_load(endpoint, registry)

    print(f"{len(texts):,} rows; {args.workers} worker(s) each; {cores()} cores shared with wrk.\n")
    report(ours, stock)
    print(f"\n| {PROMOTIONS} promotions at 32 connections | |\n|---|---:|")
    for name, figure in promotions.items():
        print(f"| {name} | {figure} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("--text", default="text")
    parser.add_argument("--label", default="label")
    parser.add_argument("--seconds", type=int, default=6, help="for each of the four measurements")
    parser.add_argument("--budget", type=int, default=15, help="seconds for textmill to train")
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    if shutil.which("wrk") is None:
        sys.exit("This benchmark needs wrk on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        for variable in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "TEXTMILL_API_KEY"):
            os.environ.pop(variable, None)
        os.environ["TEXTMILL_HOME"] = str(Path(folder) / "store")
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        run(args, Path(folder))


if __name__ == "__main__":
    main()

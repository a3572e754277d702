"""Real servers in processes of their own, and the models that they serve."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
from prometheus_client.parser import text_string_to_metric_families

from textmill.api import open_registry
from textmill.store.tracking import start_run

ODD_LABELS = {
    "null": "the weather is sunny and warm",
    "007": "a secret agent on a mission",
    "why?": "please give me a reason",
    '<img src=x onerror="alert(1)">\x1b[31m\n': "markup script injection",
    "رياضة": "فاز الفريق في مباراة كرة القدم",
}
_LAUNCH = """
from pathlib import PosixPath
from textmill.api import open_registry
from textmill.serving.server import serve
{setup}
serve(open_registry(), {references!r}, port=0, on_ready=lambda url: print(url, flush=True),
    **{options!r})
"""


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    http: httpx.Client

    def predict(self, model=None, **body):
        return self.http.post(f"/models/{model}/predict" if model else "/predict", json=body)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            sample.value
            for sample in samples
            if sample.name == f"textmill_{name}" and labels.items() <= sample.labels.items()
        )


@contextmanager
def running(registry, references, environment=(), setup="", **options):
    """`setup` is Python code that runs in the server's process before it starts."""
    store = {"TEXTMILL_HOME": str(registry.store.home), "MLFLOW_TRACKING_URI": ""}
    variables = os.environ | store | {"TEXTMILL_API_KEY": ""} | dict(environment)
    launch = _LAUNCH.format(references=references, options=options, setup=setup)
    command = [sys.executable, "-c", launch]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, "the server did not start"
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
                yield Server(process, url, http)
        finally:
            process.terminate()


def register(registry, name, model, promote=True):
    with start_run(open_registry().store, name, "by hand", {}) as run:
        version = registry.register(name, run.id, model, {}, {})
    return registry.promote(name, version.number, automatic=False) if promote else version


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)

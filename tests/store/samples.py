"""A tiny model, and ways to put it in a store from this process or another."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np

from textmill.api import open_registry
from textmill.data.inputs import Inputs
from textmill.models.base import Scorer
from textmill.models.calibration import Calibration
from textmill.models.decision import DecisionRule
from textmill.models.model import Model
from textmill.store.tracking import start_run

ROOT = Path(__file__).parents[2]
WAYS_TO_COPY = ["models", "copy", "chain", "runs", "files"]


@dataclass(frozen=True, eq=False)
class LengthScorer(Scorer, kind="test_length_scorer"):
    """Its scores show exactly how long each text was, and what `count` held."""

    weights: np.ndarray

    def scores(self, batch):
        lengths = np.array([len(text) for text in batch.texts], dtype=float)
        if "count" in batch.columns:
            lengths += np.nan_to_num(batch.columns["count"].astype(float))
        return np.outer(lengths - 5, self.weights[:2])


def tiny_model(slope=0.1, features=None, multilabel=False, size=2):
    return Model(
        Inputs(["text"], features or {}),
        ["short", "long"],
        LengthScorer(np.resize([-slope, slope], size)),
        Calibration(np.ones(2), np.zeros(2), multilabel),
        DecisionRule(np.zeros(2), multilabel),
    )


def train(name="spam", model=None, promote=False, trials=0):
    registry = open_registry()
    with start_run(open_registry().store, name, "training", {}) as run:
        for trial in range(trials):
            run.log_trial(
                f"trial {trial}", {"c": trial}, {"f1": 0.5}, {}, {}, time.time(), 1, False
            )
        version = registry.register(name, run.id, model or tiny_model(), {}, {"score": 0.5})
    return registry.promote(name, version.number, automatic=False) if promote else version


def copy_version(client, version, name, way):
    """Make `version` also version 1 of `name`, with plain MLflow."""
    source, run_id = f"models:/{version}", None
    if way in ("copy", "chain"):
        client.copy_model_version(source, name if way == "copy" else f"{name}-between")
        if way == "copy":
            return
        source = f"models:/{name}-between/1"
    elif way == "runs":
        source, run_id = f"runs:/{version.run_id}/model", version.run_id
    elif way == "files":
        source = f"{version.source}/"
    client.create_registered_model(name)
    client.create_model_version(name, source, run_id)
    if way == "chain":
        client.delete_registered_model(f"{name}-between")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def python(code, **options):
    """Another process with this module's names in scope."""
    program = f"from tests.store.samples import *\n{code}"
    return subprocess.Popen(
        [sys.executable, "-c", program], cwd=ROOT, stdout=subprocess.PIPE, text=True, **options
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(process, url):
    """Wait until `url` answers, and end the process and its children afterwards."""
    import psutil

    try:
        deadline = time.monotonic() + 180
        while True:
            assert process.poll() is None, "the server ended"
            assert time.monotonic() < deadline, "the server did not start"
            try:
                httpx.get(url, trust_env=False, timeout=60).raise_for_status()
                break
            except httpx.TransportError:
                time.sleep(0.2)
        yield process
    finally:
        if process.poll() is None:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                each.kill()
        process.wait()

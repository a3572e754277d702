"""What ids and the prediction log cost a server, and how quickly it takes feedback. Needs wrk.

    python benchmarks/feedback.py DATA --baseline COMMAND [--text COL] [--label COL]

COMMAND is the `textmill` of an install of release 0.3.0. Each release trains a `fast` model on
DATA, and serves it with a prediction log. This release also gets an id with each text, and marks
5% for checking. Then it takes feedback for random ids in a long log.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import httpx
from serving import NAME, WRK_SCRIPT, Endpoint, serving

from textmill.api import open_registry
from textmill.config.reading import ReadOptions
from textmill.data.reading import read_table
from textmill.serving.job_tags import JobTags
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import LogSettings, PredictionLog
from textmill.serving.watcher import AliasWatcher

ROUNDS = 3
CHECK_SHARE = 0.05
THIS_RELEASE = [sys.executable, "-m", "textmill"]


def train(release: list[str], args: argparse.Namespace) -> None:
    job = ["--name", NAME, "--text", args.text, "--label", args.label, "--preset", "fast"]
    command = [*release, "train", args.data, *job, "--trials", "1"]
    subprocess.run(command, check=True, stdout=sys.stderr)


def rates(endpoint: Endpoint, seconds: int) -> tuple[float, float]:
    """Requests for each second on the clock, and for each second of the server's processor time."""
    before = sum(endpoint.process.cpu_times()[:2])
    load = endpoint.load(32, seconds)
    if load.failed:
        sys.exit(f"{load.failed:.0f} requests failed.")
    return load.rate, load.requests / (sum(endpoint.process.cpu_times()[:2]) - before)


def compare_releases(args: argparse.Namespace, folder: Path) -> None:
    old_store = ["env", f"TEXTMILL_HOME={folder / 'old'}"]
    baseline = [*old_store, args.baseline]
    train(baseline, args)
    train(THIS_RELEASE, args)
    cases = {
        "0.3.0, logging": (baseline, "texts"),
        "This release with ids and logging, on 0.3.0's model": ([*old_store, *THIS_RELEASE], "ids"),
        "This release with ids and logging, on its own model": (THIS_RELEASE, "ids"),
    }
    with ExitStack() as stack:
        endpoints = []
        for number, (release, key) in enumerate(cases.values()):
            flags = ["--prediction-log", str(folder / f"log-{number}.jsonl")]
            flags += ["--check-share", str(CHECK_SHARE)] if key == "ids" else []
            server = serving([*release, "serve", NAME, *flags], "/predict", key, folder)
            endpoints.append(stack.enter_context(server))
            endpoints[-1].load(32, 1)  # to warm up
        rounds = [[rates(each, args.seconds) for each in endpoints] for _ in range(ROUNDS)]
    medians = [[*map(median, zip(*case, strict=True))] for case in zip(*rounds, strict=True)]
    print("| | Requests/s | Of 0.3.0's | By processor time |\n|---|---:|---:|---:|")
    for name, (rate, by_processor) in zip(cases, medians, strict=True):
        shares = f"{rate / medians[0][0]:.0%} | {by_processor / medians[0][1]:.0%}"
        print(f"| {name} | {rate:,.0f} | {shares} |")


def write_log(path: Path, texts: list[str], rows: int) -> list[str]:
    """Log this many answers with one score each, as the server would. Returns the classes."""
    registry, metrics = open_registry(), Metrics()
    watcher = AliasWatcher(registry, NAME, metrics)
    settings, model = LogSettings(path, check_share=CHECK_SHARE), watcher.loaded.model
    log = PredictionLog(settings, JobTags(registry, watcher), metrics.unlogged(NAME))
    answers = model.answers(model.inputs.batch(texts), top_k=1)
    for start in range(0, rows, len(texts)):
        with_ids = [answer | {"id": start + row} for row, answer in enumerate(answers)]
        log.add(watcher.loaded, texts, with_ids)
        log.flush()
    return model.classes


def time_feedback(texts: list[str], rows: int, folder: Path) -> None:
    log = folder / "long.jsonl"
    classes, ids = write_log(log, texts, rows), random.Random(0).sample(range(rows), 10_500)
    command = [*THIS_RELEASE, "serve", NAME, "--prediction-log", str(log)]
    with serving(command, "/predict", "texts", folder) as endpoint:
        url = endpoint.url.replace("/predict", "/feedback")
        with httpx.Client(trust_env=False, timeout=60) as http, ThreadPoolExecutor(16) as pool:

            def seconds(some: list[int]) -> float:
                start = time.perf_counter()
                items = [{"id": id, "label": classes[0]} for id in some]
                http.post(url, json={"feedback": items}).raise_for_status()
                return time.perf_counter() - start

            alone, batch = median(seconds([id]) for id in ids[:100]), seconds(ids[500:])
            start = time.perf_counter()
            together = len(list(pool.map(seconds, ([id] for id in ids[100:500]))))
            rate = together / (time.perf_counter() - start)
    print(f"\n| Feedback, with {rows:,} rows in the log | |\n|---|---:|")
    print(f"| One label, median (ms) | {1000 * alone:.1f} |")
    print(f"| Requests/s of one label, 16 clients | {rate:,.0f} |")
    print(f"| 10,000 labels in one request (s) | {batch:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("--baseline", required=True)
    parser.add_argument("--text", default="text")
    parser.add_argument("--label", default="label")
    parser.add_argument("--seconds", type=int, default=4, help="for each measurement of a rate")
    parser.add_argument("--rows", type=int, default=2_000_000, help="in the long log")
    args = parser.parse_args()
    if shutil.which("wrk") is None:
        sys.exit("This benchmark needs wrk on PATH.")
    texts = read_table(args.data, ReadOptions(), expected=[args.text])[args.text].tolist()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for variable in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "TEXTMILL_API_KEY"):
            os.environ.pop(variable, None)
        os.environ.pop("TEXTMILL_LABELS_URL", None)
        os.environ["TEXTMILL_HOME"] = str(folder / "store")
        (folder / "texts").write_text("".join(json.dumps(text) + "\n" for text in texts))
        (folder / "wrk.lua").write_text(WRK_SCRIPT)
        compare_releases(args, folder)
        time_feedback(texts, args.rows, folder)


if __name__ == "__main__":
    main()

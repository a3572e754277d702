"""A simulated half-year of `banking77` traffic, through the real server, schedule and store.

    python -m benchmarks.half_year DATA

The first model learns from 1,000 rows that lack ten classes. The rest of the training file then
arrives as traffic. Wrong answers are corrected, and marked ones are labelled, through
POST /feedback. The benchmark is also the calendar: after each week, it makes the weekly run due.

The test file only scores the champions, once all have been made. With --validation, a fifth of the
training file takes its place: use that to choose between methods.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

import textmill
from benchmarks.harness import TEXTMILL, argument_parser, fresh_store, progress, run, table
from benchmarks.unsure import Files
from tests import commands
from tests.flows.scheduled import Scheduled, ask, scheduled, until
from textmill.api import open_registry

NAME, FIRST_ROWS, MISSING_CLASSES, REQUEST_ROWS = "bank", 1_000, 10, 20
SEARCH = {"preset": "fast", "trials": 4, "metric": "accuracy"}
JOB = SEARCH | {"name": NAME, "data": "first.csv", "every": "1w", "allow_new_classes": True}
PATIENCE_SECONDS = 1_800
NO_ROWS: dict[str, list[str]] = {"texts": []}


@dataclass(frozen=True)
class Week:
    version: int
    accuracy: float  # of all its answers
    labels: int  # that were sent back
    low: float | None  # the interval of `evaluate --live`
    high: float | None

    @property
    def is_covered(self) -> bool:
        return (
            self.low is not None
            and self.high is not None
            and self.low <= self.accuracy <= self.high
        )


def divide(rows: pd.DataFrame, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first file, and the traffic."""
    missing = random.permutation(sorted(set(rows["label"])))[:MISSING_CLASSES]
    first = rows[~rows["label"].isin(missing)].sample(FIRST_ROWS, random_state=random)
    return first, rows.drop(first.index).sample(frac=1, random_state=random)


def serve_week(http: httpx.Client, rows: pd.DataFrame) -> Week:
    """Send a week's traffic and its labels. `rows["noticed"]` says if a mistake gets corrected."""
    since, right, feedback = datetime.now(UTC).replace(microsecond=0), 0, []
    for start in range(0, len(rows), REQUEST_ROWS):
        part = rows[start : start + REQUEST_ROWS]
        reply = (
            http.post("/predict", json={"texts": part["text"].tolist()}).raise_for_status().json()
        )
        for row, answer in zip(part.itertuples(), reply["predictions"], strict=True):
            right += answer["label"] == row.label
            if answer.get("check") or (answer["label"] != row.label and row.noticed):
                feedback.append({"id": answer["id"], "label": row.label})
    http.post("/feedback", json={"feedback": feedback}).raise_for_status()
    live = commands.run("evaluate", NAME, "--live", "--since", since.isoformat(), "--json").json
    return Week(reply["version"], right / len(rows), len(feedback), live["low"], live["high"])


def finish_run(schedule: Scheduled, count: int) -> int:
    """Wait until the schedule has ended this many runs, and return the champion's number."""
    until(lambda: schedule.output.count(" retrain: ") >= count, PATIENCE_SECONDS)
    progress(schedule.output.rpartition(" retrain: ")[2].strip())
    return open_registry().resolve(NAME).number


@contextmanager
def serving(log: Path) -> Iterator[httpx.Client]:
    flags = ["--port", "0", "--prediction-log", str(log), "--check-share", "0.05"]
    with subprocess.Popen([*TEXTMILL, "serve", NAME, *flags], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().split()[-1].decode()
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
                yield http
        finally:
            server.terminate()


def half_year(folder: Path, weeks: list[pd.DataFrame]) -> Iterator[Week]:
    with scheduled(folder, "job.yaml") as schedule:
        finish_run(schedule, 1)
        (deployment,) = ask(schedule.api, "deployments")
        next_run = f"{schedule.api}/deployments/{deployment['id']}/create_flow_run"
        with serving(folder / "predictions.jsonl") as http:
            for number, rows in enumerate(weeks, 1):
                yield (week := serve_week(http, rows))
                progress(f"Week {number}: {week}")
                until(lambda: http.post(next_run, json={}).is_success)  # 503 while it is busy
                champion = finish_run(schedule, number + 1)
                until(lambda n=champion: http.post("/predict", json=NO_ROWS).json()["version"] == n)


def accuracy(reference: str, test: pd.DataFrame) -> float:
    return float(np.mean(textmill.load(reference).predict(test["text"]) == test["label"]))


def fully_labelled(folder: Path, rows: pd.DataFrame, test: pd.DataFrame) -> Iterator[float]:
    """The accuracy with every row labelled: with a fifth held out, and with none."""
    rows.to_csv(folder / "all.csv", index=False)
    rows[::20].to_csv(folder / "some.csv", index=False)  # with a test file, no row is held out
    settings = [f"--set={key}={value}" for key, value in SEARCH.items()]
    for name, flags in (("most", []), ("all", ["--test", folder / "some.csv"])):
        run(*TEXTMILL, "train", folder / "all.csv", "--name", name, *settings, *flags).checked()
        yield accuracy(f"{name}/1", test)


def simulate(given: argparse.Namespace, folder: Path) -> None:
    files, random = Files(given.data, given.validation), np.random.default_rng(given.seed)
    rows, test = files.read("banking77", "train"), files.read("banking77", "test")
    first, traffic = divide(rows, random)
    traffic["noticed"] = random.random(len(traffic)) < given.corrected
    first.to_csv(folder / "first.csv", index=False)
    job = JOB | ({} if given.labels_only else {"unlabelled": "predictions.jsonl"})
    (folder / "job.yaml").write_text("".join(f"{key}: {value}\n" for key, value in job.items()))
    parts = [traffic.iloc[each] for each in np.array_split(range(len(traffic)), given.weeks)]
    weeks = list(half_year(folder, parts))

    numbers = dict.fromkeys([*(w.version for w in weeks), open_registry().resolve(NAME).number])
    scores = [accuracy(f"{NAME}/{number}", test) for number in numbers]
    changes = [100 * (after - before) for before, after in pairwise(scores)]
    most, every = fully_labelled(folder, rows, test)
    figures = {
        "First champion": f"{scores[0]:.1%}",
        "Last champion": f"{scores[-1]:.1%}",
        "`train` with every row labelled, which holds out a fifth": f"{most:.1%}",
        "The same, learning from every row": f"{every:.1%}",
        "Labels sent back": f"{sum(w.labels for w in weeks):,} of {len(traffic):,}",
        "Promotions": f"{len(changes)} in {len(weeks)} weeks",
        "Worst promotion (points)": f"{min(changes):+.1f}" if changes else "n/a",
        "Weeks whose live interval held their true accuracy": (
            f"{sum(w.is_covered for w in weeks)} of {len(weeks)}"
        ),
        "Weeks with too few labels for an interval": sum(w.low is None for w in weeks),
    }
    print(table(["", "Result"], figures.items()))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--weeks", type=int, default=26)
    parser.add_argument("--corrected", type=float, default=1, help="the share of wrong answers")
    parser.add_argument("--labels-only", action="store_true", help="ignore unlabelled traffic")
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    given, started = parser.parse_args(), time.monotonic()
    with fresh_store() as folder:
        os.environ["TEXTMILL_HOME"] = str(folder / "mlruns")  # where `scheduled` has its store
        simulate(given, folder)
    progress(f"It took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()

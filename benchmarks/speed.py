"""textmill's speed against scikit-learn and fastText, as ratios taken in one run.

    python benchmarks/speed.py DATA [--parts start predict trials] [--shrink N]

start    `predict` of one text, and `--help`, each in a new process.
predict  Raw text to labels on 50,000 unseen tweets, with the same n-grams for every model.
trials   textmill searches; then Pipeline with Optuna is given the same candidates, in the same
         order, on the same folds, with the same median pruner and a process on each core.
         Both times include counting the n-grams, which a Pipeline does in each fold of each trial.
         textmill scores the folds' rows together, and the Pipeline averages the folds' scores.
"""

import json
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from harness import (
    TEXTMILL,
    argument_parser,
    fresh_store,
    hardware,
    peer_command,
    percent,
    run,
    table,
)
from sets import SETS
from timing import Timing, best_timing

from textmill.config.job import Job
from textmill.data.roles import read_job_data
from textmill.data.split import Split, split
from textmill.errors import InputError
from textmill.expectations.validation import validate
from textmill.system.environment import cores
from textmill.training.folds import search_folds
from textmill.training.presets import run_search
from textmill.training.records import SearchResult

TWEETS = SETS["sentiment"]
UNSEEN_TEXTS = 50_000
SEARCH_ROWS = 4_000  # few enough for a Pipeline to finish the trials in about a minute
TRIALS = 20
STARTS = 5
# textmill's default space, less what scikit-learn has no part for.
SHARED_SPACE = {"nb_weight": 0.0, "word_weight": 1, "min_df": 1, "max_terms": None}


@dataclass(frozen=True)
class Bench:
    tweets: pd.DataFrame  # shuffled and distinct
    peers_env: Path
    shrink: int

    def ask_peers(self, command: str, scratch: Path, **given: object) -> Any:
        file = scratch / "given.json"
        file.write_text(json.dumps(given))
        return run(*peer_command(self.peers_env), command, file).json()


def prepare(rows: pd.DataFrame, scratch: Path, **settings: Any) -> tuple[Job, Split]:
    """What `textmill train` does before its search, with every row learned from."""
    file = scratch / "rows.csv"
    rows.to_csv(file, index=False)
    common = {"name": "speed", "text": "text", "label": "label", "preset": "fast", "blend": False}
    job = Job.model_validate(common | {"data": str(file), "metric": TWEETS.metric} | settings)
    data, validation = validate(read_job_data(job), job, None)
    if data is None or validation.problem:
        raise InputError(validation.problem)
    return job, split(data, data, job)  # given a test set, it holds no row out


def tune(job: Job, rows: Split) -> SearchResult:
    return run_search(job, rows, "speed")


def as_columns(rows: Split) -> dict[str, list[Any]]:
    return {"text": rows.train.batch.texts, "label": rows.train.targets.argmax(axis=1).tolist()}


def start(bench: Bench) -> str:
    with fresh_store() as scratch:
        file = scratch / "tweets.csv"
        bench.tweets[: len(bench.tweets) // bench.shrink].to_csv(file, index=False)
        job = ("--text", "text", "--label", "label", "--preset", "fast", "--trials", 1, "--json")
        version = run(*TEXTMILL, "train", file, *job).json()["version"]
        commands = {
            "`predict` of one text": (("predict", f"tweets/{version}", "what a day"), 2.5),
            "`--help`": (("--help",), 0.4),
        }
        rows = []
        for name, (arguments, target) in commands.items():
            seconds = [run(*TEXTMILL, *arguments).checked().seconds for _ in range(STARTS)]
            figures = (seconds[0], median(seconds), target)
            rows.append([name, *(f"{each:.2f} s" for each in figures)])
    return table(["In a new process", "First", f"Median of {STARTS}", "Target"], rows)


def predict(bench: Bench) -> str:
    unseen = bench.tweets["text"][: UNSEEN_TEXTS // bench.shrink].tolist()
    seen = bench.tweets[UNSEEN_TEXTS:]
    rows = []
    for chars in (None, "2-5"):
        ngrams = {"words": "1-2", "chars": chars}
        with fresh_store() as scratch:
            search = SHARED_SPACE | ngrams | {"model": "svm", "weighting": "sublinear", "k": None}
            job, learned = prepare(
                seen[: len(seen) // bench.shrink], scratch, trials=1, search=search
            )
            ours = best_timing(partial(tune(job, learned).chosen.model.predict, unseen))
            peers = bench.ask_peers(
                "predict", scratch, train=as_columns(learned), unseen=unseen, **ngrams
            )
        timings = {"textmill": ours} | {name: Timing(*each) for name, each in peers.items()}
        rows += [
            (
                "words 1-2" + (f", characters {chars}" if chars else ""),
                *(name, cores() if each is ours else 1),  # neither peer can predict on more
                *(f"{each.seconds:.2f} s", f"{each.cpu_seconds:.2f} s"),
                f"{len(unseen) / each.seconds:,.0f}",
                f"{each.seconds / ours.seconds:.1f}x",
                f"{each.cpu_seconds / ours.cpu_seconds:.1f}x",
            )
            for name, each in timings.items()
        ]
    header = [f"{len(unseen):,} unseen tweets", "System", "Threads", "Best time", "CPU time"]
    header += ["Texts/s", "textmill's lead", "In CPU time"]
    targets = "The targets are 10x against scikit-learn and 2x against fastText.\n"
    return f"{table(header, rows, words=2)}\n{targets}"


def trials(bench: Bench) -> str:
    with fresh_store() as scratch:
        tweets = bench.tweets[: SEARCH_ROWS // bench.shrink]
        tune(*prepare(tweets[:200], scratch, name="warm-up", trials=6))  # imports are not timed
        # With a budget, which is never reached, trials are scheduled as they are by default.
        job, rows = prepare(tweets, scratch, trials=TRIALS, budget=3600, search=SHARED_SPACE)
        started = time.time()
        tuned = tune(job, rows)
        seconds = max(trial.started + trial.seconds for trial in tuned.trials) - started
        folds = [[side.tolist() for side in fold] for fold in search_folds(rows, job)]
        peer = bench.ask_peers(
            "trials",
            scratch,
            train=as_columns(rows),
            folds=folds,
            metric=job.metric,
            candidates=[each.settings for each in sorted(tuned.trials, key=lambda t: t.started)],
        )

    def line(name: str, states: list[str], seconds: float, best: float) -> list[object]:
        counts = Counter(states)
        rate = 60 * (counts["complete"] + counts["pruned"]) / seconds
        cells = (counts["complete"], counts["pruned"], percent(best), f"{seconds:.1f} s")
        return [name, *cells, f"{rate:.0f}"]

    best = max(trial.score or 0 for trial in tuned.trials)
    lines = [
        line("textmill", [trial.state for trial in tuned.trials], seconds, best),
        line("Pipeline with Optuna", peer["states"], peer["seconds"], peer["best"]),
    ]
    header = [f"{len(rows.train):,} tweets, {len(folds)} folds, {cores()} workers each"]
    header += ["Complete", "Pruned", "Best validation score", "Time", "Trials a minute"]
    lead = f"textmill finishes trials {peer['seconds'] / seconds:.1f}x as fast; the target is 5x.\n"
    return f"{table(header, lines)}\n{lead}"


PARTS = {"start": start, "predict": predict, "trials": trials}


def main() -> None:
    parser = argument_parser(__doc__, with_peers=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--shrink", type=int, default=1, metavar="N", help="divide the rows by this"
    )
    args = parser.parse_args()
    tweets = pd.concat([TWEETS.read(args.data, "train"), TWEETS.read(args.data, "test")])
    tweets = tweets.drop_duplicates("text").sample(frac=1, random_state=0, ignore_index=True)
    if len(tweets) <= UNSEEN_TEXTS:
        parser.error(f"{TWEETS.name} must hold over {UNSEEN_TEXTS:,} distinct texts")
    print(f"Hardware: {hardware()}.\n")
    for part in args.parts:
        print(PARTS[part](Bench(tweets, args.peers_env, args.shrink)), flush=True)


if __name__ == "__main__":
    main()

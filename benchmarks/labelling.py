"""Accuracy against the number of labels, for rows that `textmill label` chose and for random rows.

The training file is the pool, and its own labels stand in for a person's answers. The chosen rows
include the one in five that is drawn at random for checking. The curves are of the page's quick
model. With --train, the same rows also go through `feedback` and the default `train`.
All scores are on the test file.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import (
    FOLDER,
    TEXTMILL,
    argument_parser,
    fresh_store,
    percent,
    progress,
    run,
    table,
)
from benchmarks.sets import DEFAULT_SPEED_SETS, DataSet
from textmill.annotation.chooser import CHECK_FOLDS, Chooser, next_tasks
from textmill.annotation.features import load_encoder
from textmill.annotation.known import Example, Snapshot
from textmill.annotation.pool import Pool, Task, table_pool
from textmill.config.job import Job
from textmill.data.labelled_rows import read_rows
from textmill.data.reading import as_text_frame
from textmill.evaluation.intervals import Estimate
from textmill.feedback import columns
from textmill.neural.encoder import Encoder
from textmill.system.environment import home

SIZES = (100, 200, 400, 600, 800, 1000, 1500, 2000)
TRAINED_SIZES = (1000, 2000)
BATCH = 20  # labels between two rounds of learning; the page learns after each
RESULTS = FOLDER / "results" / "labelling.json"
PLOT = FOLDER.parent / "docs" / "images" / "accuracy-against-labels.svg"
Curves = dict[str, dict[str, list[float]]]  # by set and way of picking, a score for each size


@dataclass(frozen=True)
class Problem:
    dataset: DataSet
    data: Path
    train: pd.DataFrame
    encoder: Encoder | None

    @property
    def classes(self) -> dict[str, str]:
        return dict.fromkeys(sorted(self.train["label"].unique()), "")

    @cached_property
    def answers(self) -> dict[str, str]:
        return dict(zip(self.train["text"], self.train["label"], strict=True))

    def examples(self, tasks: list[Task]) -> list[Example]:
        answers = self.answers
        return [Example(t.row.text, (answers[t.row.text],), t.origin == "sampled") for t in tasks]

    def pool(self) -> Pool:
        texts = as_text_frame(self.train[["text"]])
        return table_pool(read_rows(texts, Job(name="b", data=""), may_lack_labels=True), set())

    def chooser(self, pool: Pool, known: Snapshot) -> Chooser:
        """A chooser that has encoded the whole pool."""
        chooser = Chooser(pool, known)
        list(chooser.encode(self.encoder) if self.encoder else ())
        return chooser


def chosen_rows(problem: Problem, classes: dict[str, str]) -> Iterator[Task]:
    """The rows as the page would offer them, if it began with these classes."""
    pool = problem.pool()
    known = Snapshot([], classes, multilabel=False, done=frozenset())
    chooser = problem.chooser(pool, known)
    while tasks := next_tasks(pool, chooser, known, BATCH, len(known.examples)):
        yield from tasks
        new = problem.examples(tasks)
        known = replace(
            known,
            examples=known.examples + new,
            classes=known.classes | {each.labels[0]: "" for each in new},
            done=known.done | {task.key for task in tasks},
        )


def random_rows(problem: Problem, seed: int) -> list[Task]:
    pool = problem.pool()
    order = np.random.default_rng(seed).permutation(len(pool.keys))[: SIZES[-1]]
    return [replace(pool.task(int(position)), origin="sampled") for position in order]


def quick_scores(problem: Problem, orders: list[list[Task]]) -> list[float]:
    """The quick model's accuracy at each size, as the mean over these orders of rows."""
    test = problem.dataset.read(problem.data, "test")
    known = Snapshot([], problem.classes, multilabel=False, done=frozenset())
    chooser = problem.chooser(problem.pool(), known)

    def score(tasks: list[Task]) -> float:
        examples = problem.examples(tasks)
        predicted = chooser.predict(replace(known, examples=examples), test["text"].tolist())
        return float(([name for (name,) in predicted] == test["label"]).mean())

    return [float(np.mean([score(order[:size]) for order in orders])) for size in SIZES]


def shown_accuracy(problem: Problem, tasks: list[Task]) -> list[str]:
    """The accuracy so far and its interval, as the page would show them at each size."""
    known = Snapshot([], problem.classes, multilabel=False, done=frozenset())
    chooser, examples, shown = problem.chooser(problem.pool(), known), problem.examples(tasks), []
    for size in SIZES:
        so_far = replace(known, examples=examples[:size])
        right = [r for fold in range(CHECK_FOLDS) for r in chooser.check(so_far, fold).values()]
        estimate = Estimate.of_share(float(np.mean(right)), len(right))
        shown.append(f"{percent(estimate.low)} to {percent(estimate.high)}")
    return shown


def trained_score(problem: Problem, tasks: list[Task]) -> float:
    """The accuracy of the default `train`, given the unlabelled file and these rows' labels."""
    cache, answers = home() / "cache", problem.answers
    with fresh_store() as folder:
        if cache.is_dir():  # the vectors that `label` made, as `train` would find them
            shutil.copytree(cache, home() / "cache")
        pool, sheet, test = (folder / f"{name}.csv" for name in ("pool", "sheet", "test"))
        problem.train[["text"]].to_csv(pool, index=False)
        problem.dataset.read(problem.data, "test").to_csv(test, index=False)
        records = [(task.row.text, answers[task.row.text], task.origin) for task in tasks]
        header = ["text", columns.LABEL, columns.ORIGIN]
        pd.DataFrame(records, columns=header).to_csv(sheet, index=False)
        (classes := folder / "classes.txt").write_text("\n".join(problem.classes))
        run(*TEXTMILL, "feedback", "pool", sheet, "--yes").checked()
        flags = ("--classes", classes, "--test", test, "--metric", "accuracy", "--json")
        return float(run(*TEXTMILL, "train", pool, *flags).json()["score"])


def labels_to_find_all(problem: Problem, tasks: Iterator[Task] | list[Task]) -> int | None:
    """How many labels it takes to meet every class."""
    missing, answers = set(problem.classes), problem.answers
    for count, task in zip(range(1, SIZES[-1] + 1), tasks, strict=False):
        missing.discard(answers[task.row.text])
        if not missing:
            return count
    return None


def plot(curves: Curves, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(curves), 3.6), layout="constrained")
    panels = figure.subplots(1, len(curves), squeeze=False).flat
    for panel, (name, scores) in zip(panels, curves.items(), strict=True):
        for way, colour in (("chosen", "#0b7468"), ("random", "#8a9298")):
            panel.plot(SIZES, 100 * np.array(scores[way]), "o-", color=colour, label=f"{way} rows")
        panel.set(title=name, xlabel="Labels", ylabel="Accuracy (%)")
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.legend(loc="lower right", frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "textmill", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argument_parser(__doc__)
    sets = ["banking77", "hwu64"]
    parser.add_argument("--sets", nargs="+", choices=[*sets, "sentiment", "csl"], default=sets)
    parser.add_argument("--no-encoder", action="store_true", help="n-grams alone; saves nothing")
    parser.add_argument("--train", nargs="+", choices=["chosen", "random"], default=[])
    arguments = parser.parse_args()

    curves: Curves = {}
    found, trained, shown = [], [], []
    for name in arguments.sets:
        progress(f"Labelling {name}")
        dataset = DEFAULT_SPEED_SETS[name]
        train = dataset.read(arguments.data, "train")
        encoder = None if arguments.no_encoder else load_encoder(train["text"].tolist(), None)
        problem = Problem(dataset, arguments.data, train, encoder)
        rows = chosen_rows(problem, problem.classes)
        chosen = [task for _, task in zip(range(SIZES[-1]), rows, strict=False)]
        orders = {"chosen": [chosen], "random": [random_rows(problem, seed) for seed in range(3)]}
        curves[name] = {way: quick_scores(problem, each) for way, each in orders.items()}
        shown.append([name, "interval shown", *shown_accuracy(problem, chosen)])
        ways = (chosen, chosen_rows(problem, {}), *orders["random"])
        counts = [labels_to_find_all(problem, tasks) or f"over {SIZES[-1]}" for tasks in ways]
        found.append([name, *counts[:2], ", ".join(map(str, counts[2:]))])
        for way in arguments.train:
            scores = [trained_score(problem, orders[way][0][:size]) for size in TRAINED_SIZES]
            trained.append([name, way, *map(percent, scores)])

    lines = [[n, way, *map(percent, s)] for n, each in curves.items() for way, s in each.items()]
    print("The quick model\n\n" + table(["Set", "Rows", *map(str, SIZES)], lines + shown, words=2))
    header = ["Set", "With the class names", "Without them", "Random rows"]
    print("Labels until every class has an example\n\n" + table(header, found))
    if trained:
        header = ["Set", "Rows", *map(str, TRAINED_SIZES)]
        print("The default `train`\n\n" + table(header, trained, words=2))
    if not arguments.no_encoder:
        saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        saved |= {n: {w: np.round(s, 4).tolist() for w, s in c.items()} for n, c in curves.items()}
        RESULTS.write_text(json.dumps(saved, indent=1) + "\n")
        plot(saved, PLOT)


if __name__ == "__main__":
    main()

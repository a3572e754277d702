"""How well models meet a precision and notice foreign texts, and what that costs in speed.

    python -m benchmarks.unsure DATA                    # every table
    python -m benchmarks.unsure DATA foreign left-out --validation

DATA is the folder of data sets. The searches run a fixed number of trials, so only the speeds
depend on the machine. With --validation, a fifth of each training file stands in for its test
file: use that to choose between methods.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.sets import DEFAULT_SPEED_SETS, DataSet, Part
from tests.training.searching import dataset_of, job_of
from textmill.arrays import Floats
from textmill.data.batch import Batch
from textmill.data.dataset import text_keys
from textmill.data.split import split
from textmill.evaluation.metrics import Predictions
from textmill.evaluation.scoring import predict_labelled
from textmill.models.model import Model
from textmill.models.withholding import Withholding, confidence
from textmill.training.presets import run_search

SETS = DEFAULT_SPEED_SETS | {
    "sms": DataSet("sms", "text", "macro_f1"),
    "ohsumed": DataSet("ohsumed", "title", "accuracy"),  # titles are harder to tell than abstracts
}
FLOOR, REJECTED = 0.95, 0.05
FOREIGN_TEXTS = 1_000  # of each set
TRIALS = {"fast": 2, "balanced": 4}
Row = dict[str, str]


@dataclass(frozen=True)
class Files:
    folder: Path
    validation: bool

    def read(self, name: str, part: Part) -> pd.DataFrame:
        if not self.validation:
            return SETS[name].read(self.folder, part)
        table = SETS[name].read(self.folder, "train")
        return table[(text_keys(table["text"]) % 5 == 0) == (part == "test")]

    def texts(self, name: str, most: int) -> Batch:
        """A sample of a set's test texts."""
        texts = self.read(name, "test")["text"]
        return Batch(texts.sample(min(most, len(texts)), random_state=0).tolist())


def train(name: str, rows: pd.DataFrame, preset: str, **settings: Any) -> Model:
    """A model that has learned from all the rows."""
    metric, trials = SETS[name].metric, TRIALS[preset]
    job = job_of(metric=metric, multilabel=False, preset=preset, trials=trials, **settings)
    data = dataset_of(rows, job)
    # With a test set, no row is held out. The search only times it.
    return run_search(job, split(data, data[np.arange(1)], job)).chosen.model


def precision(files: Files, splits: int = 20) -> Iterator[Row]:
    """Random splits of each training file, with a fifth of its distinct texts held out."""
    for name in ("banking77", "sentiment", "arabic"):
        table, results = files.read(name, "train"), []
        distinct, places = np.unique(text_keys(table["text"]), return_inverse=True)
        for seed in range(splits):
            is_held = (np.random.default_rng(seed).random(len(distinct)) < 0.2)[places]
            model = train(name, table[~is_held], "fast", min_precision=FLOOR)
            p = predict_labelled(model, dataset_of(table[is_held], job_of(multilabel=False)), None)
            right = ~p.is_wrong[p.answered]
            results.append((right.sum() / max(len(right), 1), p.answered.mean(), _hindsight(p)))
        precisions, shares, hindsight = np.array(results).T
        yield {
            "Set": name,
            "Splits that met 0.95": f"{(precisions >= FLOOR).sum()} of {splits}",
            "Mean precision": f"{precisions.mean():.1%}",
            "Lowest": f"{precisions.min():.1%}",
            "Share answered": f"{shares.mean():.1%}",
            "With hindsight": f"{hindsight.mean():.1%}",
        }


def _hindsight(p: Predictions) -> float:
    """The largest share that a threshold chosen on these very rows could answer."""
    right = ~p.is_wrong[np.argsort(-confidence(p.probabilities, p.decisions, p.multilabel))]
    sizes = np.arange(1, len(p) + 1)
    return float(sizes[right.cumsum() / sizes >= FLOOR].max(initial=0) / len(p))


def foreign(files: Files) -> Iterator[Row]:
    """Each model's own test texts against those of other sets."""
    for name, preset, others in (
        ("sms", "fast", ("banking77", "ohsumed", "csl")),
        ("sentiment", "fast", ("banking77", "ohsumed", "csl")),
        ("hwu64", "balanced", ("banking77", "sms")),
    ):
        model = train(name, files.read(name, "train"), preset, reject_unfamiliar=REJECTED)
        own = model.classify(files.texts(name, 5_000))
        for other in others:
            theirs = model.classify(files.texts(other, FOREIGN_TEXTS))
            top_scores = (each.probabilities.max(axis=1) for each in (own, theirs))
            yield {
                "Model": f"{name}, {preset}",
                "Foreign texts": other,
                "AUROC": f"{_auroc(own.familiarity, theirs.familiarity):.1f}",
                "Of the top score": f"{_auroc(*top_scores):.1f}",
                "Foreign withheld": f"{theirs.withheld.mean():.1%}",
                "Own withheld": f"{own.withheld.mean():.1%}",
            }


def left_out(files: Files) -> Iterator[Row]:
    """Test texts of the classes that a model learned, against those of the quarter left out."""
    for name in ("hwu64", "banking77"):
        rows, test = files.read(name, "train"), files.read(name, "test")
        classes = np.random.default_rng(0).permutation(sorted(set(rows["label"])))
        unknown = classes[: len(classes) // 4]
        is_known = ~test["label"].isin(unknown).to_numpy()
        for preset in TRIALS:
            learned = rows[~rows["label"].isin(unknown)]
            model = train(name, learned, preset, reject_unfamiliar=REJECTED)
            result = model.classify(Batch(test["text"].tolist()))
            ours, top = (
                _auroc(values[is_known], values[~is_known])
                for values in (result.familiarity, result.probabilities.max(axis=1))
            )
            yield {
                "Model": f"{name}, {preset}",
                "AUROC": f"{ours:.1f}",
                "Of the top score": f"{top:.1f}",
                "Change in ranking errors": f"{(100 - ours) / (100 - top) - 1:+.0%}",
            }


def _auroc(own: Floats, theirs: Floats) -> float:
    is_own = np.arange(len(own) + len(theirs)) < len(own)
    return 100 * float(roc_auc_score(is_own, np.r_[own, theirs]))


def speed(files: Files) -> Iterator[Row]:
    """The processor time of `Model.answers`, against the same model with no familiarity."""
    for name, preset, settings in (
        ("sms", "fast", {}),
        ("arabic", "fast", {}),
        ("banking77", "fast", {}),
        ("hwu64", "balanced", {}),
        ("hwu64", "balanced", {"min_precision": FLOOR}),
        ("hwu64", "balanced", {"reject_unfamiliar": REJECTED}),
    ):
        model = train(name, files.read(name, "train"), preset, **settings)
        bare = replace(model, familiarity=None, withholding=Withholding())
        batch = files.texts(name, 1_000)
        texts, repeats = (batch.texts, 15) if preset == "fast" else (batch.texts[:300], 3)
        yield {
            "Model": f"{name}, {preset}",
            "Option": ", ".join(f"{key}: {value}" for key, value in settings.items()) or "none",
            "In a batch": _cost(model, bare, [texts], repeats),
            "One at a time": _cost(model, bare, [[text] for text in texts[:300]], repeats),
            "Reach an encoder": " to ".join(
                f"{m.is_hard(batch).mean():.0%}" for m in (bare, model)
            ),
        }


def _cost(model: Model, bare: Model, batches: list[list[str]], repeats: int) -> str:
    """The extra time that `model` takes. The two take turns, and each one's best time counts."""

    def seconds(each: Model) -> float:
        started = time.process_time()
        for texts in batches:
            each.answers(Batch(texts))
        return time.process_time() - started

    ours, without = np.min([(seconds(model), seconds(bare)) for _ in range(repeats)], axis=0)
    return f"{ours / without - 1:+.0%}"


TABLES: dict[str, Callable[[Files], Iterator[Row]]] = {
    "precision": precision,
    "foreign": foreign,
    "left-out": left_out,
    "speed": speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}")
    parser.add_argument("--validation", action="store_true")
    given = parser.parse_intermixed_args()
    for name in given.tables or TABLES:
        for index, row in enumerate(TABLES[name](Files(given.data, given.validation))):
            if index == 0:
                print(f"\n| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()

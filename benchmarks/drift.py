"""False alarms over random halvings of a file, and the verdict on a later file.

    python -m benchmarks.drift train.csv.gz --halvings 100
    python -m benchmarks.drift train.csv.gz --against test.csv.gz

One untuned linear model stands in for the search, so that a hundred trainings take seconds.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tests.models_by_hand import fit_model
from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.dataset import text_keys
from textmill.data.reading import read_table
from textmill.models.batch_scoring import FileScorer
from textmill.monitoring.drift import DriftResult, compare, draw_sample
from textmill.monitoring.drift_baseline import Baseline


def train_and_compare(old: pd.DataFrame, new: pd.DataFrame) -> DriftResult:
    """Both have the column `text`, and `old` has `label` too. A fifth of it is held out."""
    keys = text_keys(old["text"])
    held_out = keys % 5 == 0
    texts = old["text"][~held_out].tolist()
    model = fit_model(texts, old["label"][~held_out].tolist())
    fresh = Batch(old["text"][held_out].drop_duplicates().tolist())
    baseline = Baseline.of(texts, keys[~held_out], model.rule.decide(model.probabilities(fresh)))
    sample = draw_sample(FileScorer(model, ReadOptions()), [new], keys)
    return compare("benchmark", 1, model, baseline, sample)


def halvings(table: pd.DataFrame, count: int, most_rows: int) -> Iterator[DriftResult]:
    for seed in range(count):
        rows = np.random.default_rng(seed).permutation(len(table))[:most_rows]
        yield train_and_compare(table.iloc[rows[::2]], table.iloc[rows[1::2]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--text", default="text")
    parser.add_argument("--label", default="label")
    parser.add_argument("--halvings", type=int, default=0)
    parser.add_argument("--rows", type=int, default=5_000, help="at most, in both halves together")
    parser.add_argument("--against", help="a later file")
    given = parser.parse_args()

    def read(source: str) -> pd.DataFrame:
        table = read_table(source, ReadOptions())
        return table.rename(columns={given.text: "text", given.label: "label"})

    table = read(given.data)
    if results := list(halvings(table, given.halvings, given.rows)):
        print(f"{sum(result.drifted for result in results)} alarms in {len(results)} halvings")
        print(f"{sum(bool(result.rose or result.fell) for result in results)} named a moved term")
    if given.against:
        result = train_and_compare(table, read(given.against))
        print(result.reason)
        print("Rose:", *(move.name for move in result.rose))
        print("Fell:", *(move.name for move in result.fell))


if __name__ == "__main__":
    main()

"""Writes the small store that every later release must open: `python -m tests.stores.write`.

Run it once for each new format version, and never again for one that has been released.
"""

import json
import os
import sqlite3
import tarfile
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd

import textmill
from tests.corpus import corpus
from textmill.parts import FORMAT_VERSION
from textmill.store.liveness import PROCESS_TAG

SMALL = {"text": "text", "preset": "fast", "trials": 2, "split": {"folds": 2}}
FEATURES = {"feature": ["size", "shop", "day", "tags"], "feature_kinds": {"tags": "list"}}
STEPS = ["urls", "negations", "arabic_normalise", "lower", "tweet_tokens", "stop_words:list.txt"]
JOBS = {
    "ngrams": {"label": "label", "search": {"k": 2000}},
    "steps": {
        "label": "label",
        "search": {"steps": [*STEPS, "stem"], "lexicons": ["list.txt"], "vectors": "vectors.txt"}
        | {"chars": None, "model": "logistic"},
    },
    "columns": {"label": "urgent", "label_type": "int", "search": {"chars": None}} | FEATURES,
    "multi-label": {
        "label": ["urgent", "money"],
        "blend": False,
        "search": {"model": "gaussian_nb", "chars": None, "k": 50, "standardise": True, "pca": 5},
    }
    | FEATURES,
    "lstm": {
        "label": "label",
        "trials": 1,
        "search": {"model": "lstm", "vocabulary": 300, "units": 8, "epochs": 20}
        | {"vectors": "vectors.txt", "learning_rate": 0.02},
    },
}
ODD_TEXTS = ["", "null", "Café NOT https://example.org :)", "أهلاً وسهلاً", "नमस्ते 你好 🙂"]


def rows(count):
    table, chance = corpus(count, vocabulary=40), np.random.default_rng(0)
    size = chance.integers(0, 100, count)
    return table.assign(
        size=size,
        shop=chance.choice(["north", "south", "007"], count),
        day=pd.date_range("2024-01-01", periods=count).strftime("%Y-%m-%d"),
        tags=chance.choice(["[]", "['a']", "['a', 'b']"], count),
        urgent=(size // 20 % 2).astype(int),  # which only trees can learn
        money=(table["label"] == "billing").astype(int),
    )


def train_all():
    table, chance = rows(600), np.random.default_rng(0)
    words = sorted(set(" ".join(table["text"]).split()))
    Path("list.txt").write_text("\n".join(words[::20]))
    Path("vectors.txt").write_text(
        "\n".join(f"{word} {' '.join(map(str, chance.normal(size=4).round(2)))}" for word in words)
    )
    table[:150].to_csv("rows.csv", index=False)
    textmill.train("rows.csv", name="ngrams", **SMALL | JOBS["ngrams"])
    table.to_csv("rows.csv", index=False)
    for name, settings in JOBS.items():
        textmill.train("rows.csv", name=name, **SMALL | settings)

    questions = table[:15].assign(text=[*ODD_TEXTS, *table["text"][5:15]])
    answers = {}
    for reference in ["ngrams/2", *(f"{name}/1" for name in JOBS)]:
        model = textmill.load(reference)
        answers[reference] = {
            "classes": np.asarray(model.classes_).tolist(),
            "probabilities": model.predict_proba(questions).round(6).tolist(),
        }
    kept = {"questions": questions.to_dict("records"), "answers": answers}
    Path("answers.json").write_text(json.dumps(kept))


def forget_the_machine():
    with closing(sqlite3.connect("mlruns/mlflow.db", isolation_level=None)) as database:
        database.execute("UPDATE tags SET value = 'host 1 0.00' WHERE key = ?", [PROCESS_TAG])
        database.execute("VACUUM")


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"format-{FORMAT_VERSION}.tar.xz").resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["TEXTMILL_HOME"] = "mlruns"
        train_all()
        forget_the_machine()
        with tarfile.open(archive, "x:xz") as packed:
            for name in ("mlruns", "rows.csv", "answers.json"):
                packed.add(name)

"""How many wrong labels `label --doubts` finds, with cleanlab on the same scores beside it.

A tenth of a training file's labels are changed to another class at random. Precision is the share
of the doubted rows that were changed, and recall the share of the changed rows that were doubted.
Labels that were wrong in the published file count against both tools.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import argument_parser, percent, progress, run, table
from benchmarks.sets import DEFAULT_SPEED_SETS
from textmill.annotation.doubts import find_doubts
from textmill.annotation.features import FeatureTable, load_encoder
from textmill.arrays import Array, Floats
from textmill.data.dataset import text_keys
from textmill.system.environment import cache_folder

CHANGED_SHARE = 0.1
CLEANLAB = "cleanlab==2.9.0"
_CLEANLAB_PROGRAM = """
import json, sys
import numpy as np
from cleanlab.filter import find_label_issues
given = np.load(sys.argv[1])
found = find_label_issues(given["labels"], given["probabilities"], n_jobs=1)
print(json.dumps({"rows": np.flatnonzero(found).tolist()}))
"""


def cleanlab_doubts(environment: Path, labels: Array, probabilities: Floats) -> list[int]:
    python = environment / "bin" / "python"
    if not python.exists():
        run("uv", "venv", "--python", sys.executable, environment).checked()
    run("uv", "pip", "install", "--python", python, CLEANLAB).checked()
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, labels=labels, probabilities=probabilities)
        return list(run(python, "-I", "-c", _CLEANLAB_PROGRAM, file.name).json()["rows"])


def main() -> None:
    parser = argument_parser(__doc__)
    sets = ["banking77", "hwu64"]
    parser.add_argument("--sets", nargs="+", choices=[*sets, "sentiment", "csl"], default=sets)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cleanlab-env", type=Path, default=cache_folder() / "cleanlab")
    arguments = parser.parse_args()

    lines = []
    for name in arguments.sets:
        progress(f"Changing labels of {name}")
        train = DEFAULT_SPEED_SETS[name].read(arguments.data, "train")
        texts, (true, classes) = train["text"].tolist(), train["label"].factorize()
        random = np.random.default_rng(arguments.seed)
        changed = random.permutation(len(true)) < CHANGED_SHARE * len(true)
        labels = (true + changed * random.integers(1, len(classes), len(true))) % len(classes)
        targets, features = np.eye(len(classes), dtype=bool)[labels], FeatureTable(texts)
        rows = features.positions(texts)
        if encoder := load_encoder(texts, None):
            features.encode(encoder, rows)
        for with_vectors in (True, False) if encoder else (False,):
            each = features.features(rows, with_vectors=with_vectors)
            doubts = find_doubts(each, targets, text_keys(texts), multilabel=False)
            theirs = cleanlab_doubts(arguments.cleanlab_env, labels, doubts.probabilities)
            line = [name, "n-grams and encoder" if with_vectors else "n-grams"]
            for found in (changed[doubts.rows], changed[theirs]):
                line.append(f"{percent(found.mean())} / {percent(found.sum() / changed.sum())}")
            lines.append(line)
    print(
        "Precision / recall\n\n" + table(["Set", "Scores", "textmill", "cleanlab"], lines, words=2)
    )


if __name__ == "__main__":
    main()

"""Accuracy from class names alone, and from five or ten labelled rows a class.

    python -m benchmarks.few_labels DATA                 # the default preset
    python -m benchmarks.few_labels DATA --preset fast --cases names 5

DATA is the folder of data sets. Each case is one call of `textmill.train`, scored on the set's test
file. Unlabelled rows are the texts of its training file.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import textmill
from benchmarks.sets import DEFAULT_SPEED_SETS, DataSet

CASES = {
    "names": "Names and unlabelled rows",
    "5": "5 rows a class",
    "10": "10 rows a class",
    "5+unlabelled": "5 rows a class, and unlabelled rows",
    "5+codes": "5 rows a class, with names like Q7",
}


def files(data: Path, each: DataSet, case: str, folder: Path) -> dict[str, Any]:
    """Write a case's files, and return the job keys that name them."""
    everything, test = each.read(data, "train"), each.read(data, "test")
    classes = sorted(set(everything["label"]))
    unlabelled, train = folder / "unlabelled.csv", folder / "train.csv"
    everything[["text"]].to_csv(unlabelled, index=False)
    job: dict[str, Any] = {"data": train, "test": folder / "test.csv"}
    rows, _, extra = case.partition("+")
    codes = {name: f"Q{index}" for index, name in enumerate(classes)} if extra == "codes" else {}
    test.replace({"label": codes}).to_csv(job["test"], index=False)
    if case == "names":
        (folder / "classes.txt").write_text("\n".join(classes))
        return job | {"data": unlabelled, "classes": folder / "classes.txt"}
    few = pd.read_csv(data / each.name / f"train_{rows}.csv.gz", keep_default_na=False)
    few.rename(columns={each.label: "label"}).replace({"label": codes}).to_csv(train, index=False)
    return job | ({"unlabelled": unlabelled} if extra == "unlabelled" else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["banking77", "hwu64"])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--budget", type=float, help="raise it on a slow or busy machine")
    arguments = parser.parse_args()
    settings = {"preset": arguments.preset, "budget": arguments.budget, "metric": "accuracy"}
    print("| Set | Learned from | Accuracy | Seconds |\n|---|---|---:|---:|")
    for name in arguments.sets:
        for case in arguments.cases:
            with TemporaryDirectory() as folder:
                job = files(arguments.data, DEFAULT_SPEED_SETS[name], case, Path(folder))
                started = time.monotonic()
                # A new name each time, so that no run meets a champion or another's trials.
                job |= settings | {"name": f"{name}-{Path(folder).name}"}
                result = textmill.train(job.pop("data"), **job)
            seconds = time.monotonic() - started
            assert result.score is not None
            print(f"| `{name}` | {CASES[case]} | {100 * result.score:.1f} | {seconds:.0f} |")


if __name__ == "__main__":
    main()

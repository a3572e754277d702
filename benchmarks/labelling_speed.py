"""How long a person waits on the labelling page, with a pool of 100,000 texts.

Each text is two of banking77's training texts of one class, joined. The store is new, so the pool
is being encoded throughout. One label a second is given, after 0 and after 2,000 stored labels.
"""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd

from benchmarks.harness import TEXTMILL, argument_parser, fresh_store, hardware, run, table
from benchmarks.sets import SETS

POOL_ROWS = 100_000
STORED = (0, 2_000)
_POLL_SECONDS = 0.05


def paired_texts(train: pd.DataFrame, rows: int) -> pd.DataFrame:
    drawn = train.sample(2 * rows, replace=True, random_state=0).reset_index(drop=True)
    second = drawn.groupby("label")["text"].shift()
    paired = drawn.assign(text=drawn["text"] + " " + second).dropna()
    return paired[~paired["text"].str.lower().duplicated()].head(rows)


@contextmanager
def page(*arguments: object) -> Iterator[httpx.Client]:
    command = [*TEXTMILL, "label", "pool", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = re.findall(r"http://\S+", process.stdout.readline())[0]
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def call(client: httpx.Client, path: str, **body: object) -> Any:
    return client.post(path, json={"person": "benchmark", **body}).raise_for_status().json()


def wait_until_learned(client: httpx.Client, labels: int) -> None:
    while (call(client, "progress")["learned"] or 0) < labels:
        time.sleep(_POLL_SECONDS)


def measure(folder: Path, answers: dict[str, str], labels: int) -> list[str]:
    started = time.perf_counter()
    with page("--input", folder / "pool.csv", "--classes", folder / "classes.txt") as client:
        reply = call(client, "next")
        first_text = time.perf_counter() - started
        waits, relearning = [], []
        while not call(client, "progress")["uses_vectors"] and time.perf_counter() < started + 60:
            time.sleep(0.2)
        with_vectors = time.perf_counter() - started
        for _ in range(labels):
            task, pressed = reply["task"], time.perf_counter()
            reply = call(client, "label", task=task["id"], labels=[answers[task["texts"][0][1]]])
            waits.append(1000 * (time.perf_counter() - pressed))
            wait_until_learned(client, reply["progress"]["done"])
            relearning.append(time.perf_counter() - pressed)
            time.sleep(max(0, 1 - relearning[-1]))
        status = reply["progress"]["status"]
    return [
        f"{first_text:.1f} s",
        f"{with_vectors:.0f} s",
        f"{np.median(waits):.0f} / {max(waits):.0f} ms",
        f"{np.median(relearning):.1f} / {max(relearning):.1f} s",
        status or "Done",
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--labels", type=int, default=30, help="to give in each run")
    arguments = parser.parse_args()
    texts = paired_texts(SETS["banking77"].read(arguments.data, "train"), POOL_ROWS + max(STORED))
    answers, rows = dict(zip(texts["text"], texts["label"], strict=True)), []
    for stored in STORED:
        with fresh_store() as folder:
            texts[["text"]].head(POOL_ROWS).to_csv(folder / "pool.csv", index=False)
            (folder / "classes.txt").write_text("\n".join(texts["label"].unique()))
            if stored:
                texts.tail(stored).to_csv(folder / "labels.csv", index=False)
                run(*TEXTMILL, "feedback", "pool", folder / "labels.csv", "--yes").checked()
            rows.append([f"{stored:,}", *measure(folder, answers, arguments.labels)])
    header = ["Labels so far", "First text", "Vectors in use", "Next text (median / worst)"]
    print(table([*header, "Relearning (median / worst)", "At the end"], rows), hardware(), sep="\n")


if __name__ == "__main__":
    main()

"""Trains and predicts on inputs of unusual size and shape, through the CLI and through Python.

    python benchmarks/scale.py DATA [--cases CASE...] [--through cli|python...] [--shrink N]

Each case is trained with `--preset fast` in a new store, and then predicts its own training file.
The CLI's prediction time is the whole command, from file to file. Python's is `model.predict` on
a list of texts, so its memory includes them all. Large inputs are made by recombining real texts.
"""

import json
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd
from harness import (
    FOLDER,
    TEXTMILL,
    argument_parser,
    fresh_store,
    hardware,
    percent,
    progress,
    run,
    table,
)
from sets import SETS, Part

TOXIC_LABELS = ("toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate")
TWEETS_IN_A_DOCUMENT = 100
MANY_CLASSES = 500
TEST_ROWS = 1_000

Maker = Callable[[Path, Part, int], pd.DataFrame]  # from the data folder, so many rows of a part


def real(name: str) -> Maker:
    return lambda data, part, rows: sample(SETS[name].read(data, part), rows)


def sample(frame: pd.DataFrame, rows: int) -> pd.DataFrame:
    return frame.sample(min(rows, len(frame)), random_state=0)


def texts_by_label(frame: pd.DataFrame) -> dict[str, list[str]]:
    return {str(label): rows["text"].tolist() for label, rows in frame.groupby("label")}


def spliced_tweets(data: Path, part: Part, rows: int) -> pd.DataFrame:
    """Distinct tweets, each the start of one and the end of another that has the same label."""
    tweets = SETS["sentiment"].read(data, part)
    if part == "test":
        return sample(tweets, rows)
    chance, labels = random.Random(0), tweets["label"].tolist()
    pools = {label: [t.split() for t in texts] for label, texts in texts_by_label(tweets).items()}
    made: dict[str, str] = {}
    while len(made) < rows:
        label = chance.choice(labels)
        start, end = chance.choices(pools[label], k=2)
        share = chance.uniform(0.2, 0.8)
        words = start[: round(share * len(start))] + end[int(share * len(end)) :]
        made[" ".join(words)] = label
    return pd.DataFrame({"text": list(made), "label": list(made.values())})


def long_documents(data: Path, part: Part, rows: int) -> pd.DataFrame:
    """A fifth of a document's tweets have its label, and the rest are drawn from all tweets."""
    tweets, chance = SETS["sentiment"].read(data, part), random.Random(0)
    pools, everything = texts_by_label(tweets), tweets["text"].tolist()

    def document(label: str) -> str:
        telling = chance.choices(pools[label], k=TWEETS_IN_A_DOCUMENT // 5)
        texts = telling + chance.choices(everything, k=TWEETS_IN_A_DOCUMENT - len(telling))
        return " ".join(chance.sample(texts, len(texts)))

    labels = chance.choices(list(pools), k=rows)
    return pd.DataFrame({"text": map(document, labels), "label": labels})


def paired_intents(data: Path, part: Part, rows: int) -> pd.DataFrame:
    """A text is two banking questions, and its class is the pair of their intents."""
    pools, chance = texts_by_label(SETS["banking77"].read(data, part)), random.Random(0)
    pairs = chance.sample(list(combinations(pools, 2)), MANY_CLASSES)
    chosen = [pairs[row % MANY_CLASSES] for row in range(rows)]
    texts = [" ".join(chance.choice(pools[intent]) for intent in pair) for pair in chosen]
    return pd.DataFrame({"text": texts, "label": ["+".join(pair) for pair in chosen]})


def toxic_labels(data: Path, part: Part, rows: int) -> pd.DataFrame:
    toxic = SETS["toxic"]
    frame = pd.read_csv(toxic.file(data, part), keep_default_na=False)
    return sample(frame.rename(columns={toxic.text: "text"})[["text", *TOXIC_LABELS]], rows)


@dataclass(frozen=True)
class Case:
    make: Maker
    rows: int
    budget: float
    labels: tuple[str, ...] = ("label",)


CASES = {
    "200-rows": Case(real("sentiment"), 200, 10),
    "arabic": Case(real("arabic"), 10_000, 10),
    "multi-label": Case(toxic_labels, 25_000, 20, TOXIC_LABELS),
    "500-classes": Case(paired_intents, 15_000, 30),
    "long-documents": Case(long_documents, 2_000, 30),
    "ten-times": Case(spliced_tweets, 500_000, 60),
    "million": Case(spliced_tweets, 1_000_000, 300),
}
HEADER = [
    *("Case", "Through", "Rows", "Budget", "Beyond budget", "Train memory", "Trials", "Macro F1"),
    *("Predict", "Rows/s", "Predict memory"),
]


def measure(case: Case, through: str, files: Path, rows: int, budget: float) -> list[object]:
    """The table's cells from "Beyond budget" on, as far as the case got."""
    train, test = files / "train.csv", files / "test.csv"
    job = {"name": "case", "text": "text", "label": case.labels, "preset": "fast", "budget": budget}
    python = (sys.executable, FOLDER / "python_api.py")
    with fresh_store() as scratch:
        if through == "cli":
            job_file = scratch / "job.yaml"
            job_file.write_text(json.dumps(job | {"data": str(train), "test": str(test)}))
            trained = run(*TEXTMILL, "train", job_file, "--json", limit=budget + 600)
        else:
            trained = run(*python, "train", train, test, json.dumps(job), limit=budget + 600)
        if trained.fault:
            return [f"train {trained.fault}", f"{trained.megabytes:,.0f} MB"]
        result = trained.json()
        cells: list[object] = [f"{trained.seconds - budget:+.0f} s", f"{trained.megabytes:,.0f} MB"]
        cells += [result["trials"], percent(result["score"])]

        model = f"case/{result['version']}"  # the gate may have refused it
        if through == "cli":
            output = scratch / "answers.csv"
            predicted = run(*TEXTMILL, "predict", model, "--input", train, "--output", output)
        else:
            predicted = run(*python, "predict", model, train)
        if predicted.fault:
            return [*cells, f"predict {predicted.fault}"]
        seconds = predicted.seconds if through == "cli" else predicted.json()["seconds"]
    return [*cells, f"{seconds:.2f} s", f"{rows / seconds:,.0f}", f"{predicted.megabytes:,.0f} MB"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--through", nargs="+", choices=["cli", "python"], default=["cli", "python"]
    )
    parser.add_argument(
        "--shrink", type=int, default=1, metavar="N", help="divide the rows and budgets by this"
    )
    args = parser.parse_args()

    lines = []
    for name in args.cases:
        case = CASES[name]
        budget = case.budget / args.shrink
        with fresh_store() as files:
            train = case.make(args.data, "train", max(case.rows // args.shrink, 200))
            train.to_csv(files / "train.csv", index=False)
            case.make(args.data, "test", TEST_ROWS).to_csv(files / "test.csv", index=False)
            for through in args.through:
                line: list[object] = [name, through, f"{len(train):,}", f"{budget:g} s"]
                line += measure(case, through, files, len(train), budget)
                lines.append(line + [""] * (len(HEADER) - len(line)))
                progress(", ".join(map(str, line)))
    print(f"Hardware: {hardware()}.\n\n{table(HEADER, lines, words=2)}")


if __name__ == "__main__":
    main()

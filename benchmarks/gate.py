"""Simulated years of monthly retraining, to see what the gate lets in and what it keeps out.

Each retraining is a real `textmill.train`. The challenger and the champion are then scored on rows
that no export ever held.
"""

import json
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr
from dataclasses import asdict, dataclass
from io import StringIO
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

import textmill
from benchmarks.gate_exports import BAD_EXPORTS, Month, Rows, joined
from benchmarks.harness import argument_parser, fresh_store, hardware, progress, table

MONTHS = 12
MANY_ROWS = 3_000
WEAK_SEARCH = {"k": 300, "chars": [None]}
CHANGED_SHARE = 0.35  # of the rows that come after a real change


@dataclass(frozen=True)
class Source:
    name: str
    label: str
    metric: str
    untouched: int  # rows kept back for the true scores
    first_rows: tuple[int, ...]  # the sizes of the first exports, taken in turn


SOURCES = [
    Source("sentiment", "label", "macro_f1", 12_000, (3_200, 600, 3_200)),
    Source("banking77", "category", "accuracy", 3_000, (3_050, 800, 3_050)),
    Source("sms", "label", "macro_f1", 1_500, (600, 1_200)),
]


@dataclass(frozen=True)
class Retraining:
    data: str
    export: str
    is_bad: bool
    follows_bad: bool
    known_rows: int  # distinct texts in the champion's data
    true_gain: float | None  # in points; None if validation stopped the run
    promoted: bool
    reason: str

    @property
    def needs_person(self) -> bool:
        return self.true_gain is None or "--accept-changes" in self.reason


def read(data: Path, name: str, label: str, seed: int) -> Rows:
    rows = pd.read_csv(data / name / "train.csv.gz", keep_default_na=False, dtype=str)
    rows = rows.assign(label=rows[label])[["text", "label"]].drop_duplicates("text")
    return rows.sample(frac=1, random_state=seed, ignore_index=True)


def changed_world(data: Path, classes: list[str], random: np.random.Generator) -> tuple[str, Rows]:
    """Rows on 16 topics from another data set: as new classes, or filed under the old ones."""
    rows = read(data, "hwu64", "label", int(random.integers(1_000)))
    topics = random.choice(sorted(set(rows.label)), 16, replace=False)
    rows = rows[rows.label.isin(topics)]
    if random.random() < 0.5:
        return "new classes", rows.assign(label=rows.label.map(dict(zip(topics, cycle("wxyz")))))
    filed_under = dict(zip(topics, cycle(random.permutation(classes))))
    return "new topics", rows.assign(label=rows.label.map(filed_under))


def score(reference: str, rows: Rows, metric: str) -> float:
    answers = textmill.load(reference).predict(rows)
    if metric == "accuracy":
        return 100 * float(accuracy_score(rows.label, answers))
    return 100 * float(f1_score(rows.label, answers, labels=rows.label.unique(), average="macro"))


def year(data: Path, source: Source, seed: int, bad_kinds: Iterator[str]) -> Iterator[Retraining]:
    random = np.random.default_rng(seed)
    rows, name = read(data, source.name, source.label, seed), f"{source.name}-{seed}"
    untouched, rows = rows[: source.untouched], rows[source.untouched :]
    first = source.first_rows[seed % len(source.first_rows)]
    clean, coming = rows[:first], rows[first:]
    settings = {"name": name, "preset": "fast", "metric": source.metric, "trials": 2}
    textmill.train(clean, **settings)
    known_rows, follows_bad = len(clean), False
    bad_months = random.choice(range(0, MONTHS - 1, 2), 5, replace=False)
    change_month = random.choice([month for month in range(3, MONTHS) if month not in bad_months])

    for number in range(MONTHS):
        kind, is_bad = "growth", number in bad_months
        growth = random.choice([0.1, 0.3, 0.6] if is_bad else [0.03, 0.1, 0.2])
        count = min(int(growth * len(clean)), len(coming) // (3 if is_bad else 6))
        new, coming = coming[:count], coming[count:]
        if is_bad:
            kind = next(bad_kinds)
            is_mistake = (textmill.load(name).predict(new) != new.label).to_numpy()
            export = BAD_EXPORTS[kind](Month(clean, new, is_mistake, random))
            # Next month the export is mended. But corrections, once added, stay.
            clean = export if "corrections" in kind else joined(clean, new)
        else:
            if number == change_month:
                kind, foreign = changed_world(data, sorted(set(clean.label)), random)
                tested = min(len(foreign) // 2, int(CHANGED_SHARE * len(untouched)))
                untouched = joined(untouched, foreign[:tested])
                new = joined(new, foreign[tested:][: int(CHANGED_SHARE * len(clean))])
            export = clean = joined(clean, new)
        # A careless search now and then, so that the gate meets worse models on clean data too.
        is_weak = random.random() < (0.6 if "corrections" in kind else 0.12 * (kind == "growth"))
        champion_score = score(name, untouched, source.metric)
        try:
            search = WEAK_SEARCH if is_weak else {}
            result = textmill.train(export, **settings, search=search, seed=number)
            gain = score(f"{name}/{result.version}", untouched, source.metric) - champion_score
            outcome = gain, result.promoted, result.reason
        except textmill.InputError as error:
            outcome = None, False, str(error)
        yield Retraining(source.name, kind, is_bad, follows_bad, known_rows, *outcome)
        known_rows = export.text.nunique() if outcome[1] else known_rows
        follows_bad = is_bad


def summary(runs: list[Retraining]) -> str:
    def share(some: list[Retraining], field: str = "promoted") -> str:
        return f"{sum(getattr(each, field) for each in some)} of {len(some)}"

    def figures(some: list[Retraining]) -> list[object]:
        gains = [(each, each.true_gain) for each in some if each.true_gain is not None]
        worse, better = [e for e, gain in gains if gain < -2], [e for e, gain in gains if gain >= 1]
        return [
            len(some),
            share([each for each in worse if each.is_bad]),
            share(worse),
            share(better),
            share([each for each in better if not each.is_bad]),
            share([each for each in some if each.export in ("new classes", "new topics")]),
            share([each for each in some if each.follows_bad], "needs_person"),
            f"{min((gain for each, gain in gains if each.promoted), default=0):+.1f}",
        ]

    names = [
        "Retrainings",
        "Bad exports that cost over 2 points: promoted",
        "All challengers that cost over 2 points: promoted",
        "Challengers at least a point better: promoted",
        "The same, from clean exports alone",
        "Real changes: promoted at once",
        "First clean exports after a bad one: needed a person",
        "The worst promotion, in points",
    ]
    many = figures([each for each in runs if each.known_rows >= MANY_ROWS])
    few = figures([each for each in runs if each.known_rows < MANY_ROWS])
    header = ["", f"{MANY_ROWS:,} rows or more", "Fewer"]
    return table(header, zip(names, many, few, strict=True))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--years", type=int, default=6, help="for each data set")
    parser.add_argument("--seed", type=int, default=0, help="of the first year")
    parser.add_argument("--log", type=Path, help="gets a JSON line for each retraining")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    runs = []
    kinds = np.random.default_rng(arguments.seed).permutation(list(BAD_EXPORTS)).tolist()
    bad_kinds = {s.name: cycle(kinds[7 * at :] + kinds[: 7 * at]) for at, s in enumerate(SOURCES)}
    for seed in range(arguments.seed, arguments.seed + arguments.years):
        for source in SOURCES:
            progress(f"{source.name}, seed {seed}")
            with fresh_store(), redirect_stderr(StringIO()):
                for each in year(arguments.data, source, seed, bad_kinds[source.name]):
                    runs.append(each)
                    if arguments.log:
                        with arguments.log.open("a", encoding="utf-8") as log:
                            print(json.dumps(asdict(each)), file=log)
    print(f"{hardware()}\n\n{summary(runs)}")


if __name__ == "__main__":
    main()

"""What the gate lets in after a batch of feedback, which may be careless or plain wrong.

Each case stores one batch of labels, retrains, and then deletes the batch again. The challenger and
the champion are scored on rows that neither has seen.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np

import textmill
from benchmarks.gate import SOURCES, WEAK_SEARCH, Source, read, score
from benchmarks.gate_exports import Rows
from benchmarks.harness import argument_parser, fresh_store, hardware, progress, table
from textmill.feedback.database import LabelStore
from textmill.feedback.records import NewLabel, Row

TRAFFIC = 3_000  # the most texts that the champion answers, as `answer`


def corrections(traffic: Rows) -> Rows:
    return traffic[traffic.label != traffic.answer]


def spoiled(rows: Rows, share: float) -> Rows:
    """The rows, with this share of their labels taken from the row before."""
    is_spoiled = np.arange(len(rows)) < share * len(rows)
    return rows.assign(label=np.where(is_spoiled, np.roll(rows.label, 1), rows.label))


def one_class_misnamed(traffic: Rows) -> Rows:
    first, second = traffic.label.value_counts().index[:2]
    return traffic[traffic.label == second].assign(label=first)


BATCHES: dict[str, Callable[[Rows], Rows]] = {
    "corrections": corrections,
    "corrections, and a careless search": corrections,
    "corrections, half of them misplaced": lambda traffic: spoiled(corrections(traffic), 0.5),
    "300 labels, all misplaced": lambda traffic: spoiled(traffic[:300], 1),
    "1,000 labels, half misplaced": lambda traffic: spoiled(traffic[:1_000], 0.5),
    "one class under another's name": one_class_misnamed,
}


def cases(data: Path, source: Source, size: int, seed: int) -> Iterator[tuple[str, float, bool]]:
    """Each batch, with the challenger's true gain in points and whether it passed the gate."""
    rows, name = read(data, source.name, source.label, seed), source.name
    untouched, rows = rows[: source.untouched], rows[source.untouched :]
    known, traffic = rows[:size], rows[size:][:TRAFFIC]
    settings = {"name": name, "preset": "fast", "metric": source.metric, "trials": 4}
    textmill.train(known, **settings)
    traffic = traffic.assign(answer=textmill.load(name).predict(traffic))
    champion_score, stored = score(name, untouched, source.metric), LabelStore(name)
    for kind, batch_of in BATCHES.items():
        batch = batch_of(traffic)
        labels = [
            NewLabel(Row.of({"text": text}, ["text"]), (label,), "selected")
            for text, label in zip(batch.text, batch.label, strict=True)
        ]
        stored.add(labels, "file")
        search = WEAK_SEARCH if "careless" in kind else {}
        result = textmill.train(known, **settings, search=search, no_promote=True)
        gain = score(f"{name}/{result.version}", untouched, source.metric) - champion_score
        yield kind, gain, result.waiting
        stored.delete([label.row.id for label in labels])


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    columns, cells = [], {kind: [] for kind in BATCHES}
    for source in SOURCES:
        for size in sorted(set(source.first_rows)):
            columns.append(f"{source.name}, {size:,}")
            progress(columns[-1])
            with fresh_store(), redirect_stderr(StringIO()):
                for kind, gain, passed in cases(arguments.data, source, size, arguments.seed):
                    cells[kind].append(f"**{gain:+.1f}**" if passed else f"{gain:+.1f}")
    rows = [[kind, *gains] for kind, gains in cells.items()]
    print(f"{hardware()}\n\nTrue gains, in bold if promoted.\n\n{table(['Batch', *columns], rows)}")


if __name__ == "__main__":
    main()

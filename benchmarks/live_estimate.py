"""How far the mean confidence is from the accuracy, and whether `evaluate --live` would show it.

    python -m benchmarks.live_estimate DATA

Each model is `fast`, with two trials. Its traffic is cut into periods of 300 answers. A fifth of
each training file is set aside as traffic without drift.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.harness import argument_parser, table
from benchmarks.unsure import Files, train
from textmill.data.batch import Batch
from textmill.data.dataset import text_keys
from textmill.models.model import Model
from textmill.models.withholding import confidence
from textmill.monitoring.confidence_estimate import Confidences, TrainingProfile, why_untrustworthy
from textmill.monitoring.drift_baseline import Baseline

PERIOD_ROWS, MOST_PERIODS = 300, 20
NEW_CLASSES = (4, 10)


@dataclass(frozen=True)
class Version:
    model: Model
    profile: TrainingProfile

    @classmethod
    def trained_on(cls, name: str, rows: pd.DataFrame) -> "Version":
        keys = text_keys(rows["text"])
        is_held_out = keys // 5 % 5 == 0
        model = train(name, rows[~is_held_out], "fast")
        fresh = model.classify(Batch(rows["text"][is_held_out].tolist())).decisions
        baseline = Baseline.of(rows["text"][~is_held_out].tolist(), keys[~is_held_out], fresh)
        return cls(model, TrainingProfile(baseline, model.classes, keys))

    def measure(self, traffic: pd.DataFrame) -> list[str]:
        """The accuracy, the estimate's error, and the periods in which it is shown."""
        traffic = traffic.sample(frac=1, random_state=0)
        texts = traffic["text"].tolist()
        result = self.model.classify(Batch(texts))
        assert result.familiarity is not None
        labels = np.array(self.model.classes)[result.decisions.argmax(axis=1)]
        is_right = labels == traffic["label"].astype(str).to_numpy()
        sure = confidence(result.probabilities, result.decisions, multilabel=False)
        starts, shown = range(0, len(texts) - PERIOD_ROWS + 1, PERIOD_ROWS)[:MOST_PERIODS], 0
        for start in starts:
            answers = Confidences()
            for row in range(start, start + PERIOD_ROWS):
                answers.add(texts[row], (labels[row],), sure[row], result.familiarity[row])
            shown += why_untrustworthy([(answers, self.profile)]) is None
        error = 100 * (sure.mean() - is_right.mean())
        return [f"{is_right.mean():.1%}", f"{error:+.1f}", f"{shown} of {len(starts)}"]


def cases(split: Files, official: Files) -> Iterator[list[str]]:
    for name in ("sms", "arabic", "csl", "sentiment", "banking77", "hwu64"):
        version = Version.trained_on(name, split.read(name, "train"))
        yield [name, "like the training rows", *version.measure(split.read(name, "test"))]
        if name == "sentiment":
            yield [name, "the test file", *version.measure(official.read(name, "test"))]
    for name in ("banking77", "hwu64"):
        rows, traffic = split.read(name, "train"), split.read(name, "test")
        version = Version.trained_on(name, rows.sample(1_000, random_state=0))
        yield [f"{name}, 1,000 rows", "like the training rows", *version.measure(traffic)]
        unknown = np.random.default_rng(1).permutation(sorted(set(rows["label"])))
        unknown = unknown[: max(NEW_CLASSES)]
        version = Version.trained_on(name, rows[~rows["label"].isin(unknown)])
        for count in NEW_CLASSES:
            arrived = traffic[~traffic["label"].isin(unknown[count:])]
            yield [name, f"{count} new classes", *version.measure(arrived)]


def main() -> None:
    data = argument_parser(__doc__).parse_args().data
    header = ["Set", "Traffic", "Accuracy", "Error (points)", "Periods shown"]
    print(table(header, cases(Files(data, True), Files(data, False)), words=2))


if __name__ == "__main__":
    main()

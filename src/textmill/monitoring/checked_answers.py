"""The served answers that were drawn at random and then labelled. Only these can score a model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import compress, groupby

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Rows
from textmill.data.dataset import text_keys
from textmill.data.labels import LabelSet, indicators
from textmill.data.lineage import Lineage
from textmill.evaluation.metrics import Predictions
from textmill.feedback.database import LabelStore
from textmill.feedback.origins import current_labels
from textmill.feedback.records import Prediction, StoredLabel
from textmill.models.withholding import Classification
from textmill.store.registry import Registry

NEEDS_PROBABILITIES = ("roc_auc", "average_precision", "log_loss")


@dataclass(frozen=True)
class CheckedAnswers:
    """Answers with their labels, oldest first."""

    labels: list[StoredLabel]
    answers: list[Prediction]
    corrections: int = 0  # other labels of answers, which were not marked for checking
    held_back: int = 0  # labels that do not count yet, as too few of their week's marks have one

    @classmethod
    def read(
        cls, store: LabelStore, since: datetime | None, version: int | None
    ) -> "CheckedAnswers":
        """The checked answers, from `since` on and by `version` alone, if those are given."""
        found = [
            (answer, label)
            for label in current_labels(store)
            if (answer := label.prediction)
            and (since is None or answer.time >= since)
            and version in (None, answer.version)
        ]
        found.sort(key=lambda pair: pair[0].time)
        sampled = [(answer, label) for answer, label in found if label.origin == "sampled"]
        held_back = sum(answer.check and label.origin != "sampled" for answer, label in found)
        return cls(
            [label for _, label in sampled],
            [answer for answer, _ in sampled],
            len(found) - len(sampled) - held_back,
            held_back,
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Rows) -> "CheckedAnswers":
        return CheckedAnswers([self.labels[r] for r in rows], [self.answers[r] for r in rows])

    @property
    def keys(self) -> Array:
        return text_keys([label.row.text for label in self.labels])

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([label.row.cells for label in self.labels], dtype=str).fillna("")

    def predictions(
        self, registry: Registry, name: str, lineage: Lineage, multilabel: bool
    ) -> Predictions:
        """The answers as they were given. They have probabilities only if the metric needs them."""
        known, names = set().union(*lineage.label_sets), lineage.labelling.class_names

        def renamed(labels: LabelSet) -> LabelSet:  # an older version may have used other names
            return tuple(each if each in known else names.get(each) or each for each in labels)

        truth = [renamed(each.labels) for each in self.labels]
        given = [*map(renamed, self._decisions(registry, name))]
        classes = sorted(known.union(*truth, *given))
        decisions, withheld = indicators(given, classes), [e.withheld for e in self.answers]
        needed = lineage.metric in NEEDS_PROBABILITIES
        return Predictions(
            classes,
            indicators(truth, classes),
            self._probabilities(registry, name, classes) if needed else decisions.astype(float),
            decisions,
            multilabel,
            classes.index(lineage.positive) if lineage.positive in classes else None,
            # In a small sample, each wrong answer would add a class with an F1 of 0.
            counts_absent_classes=False,
            withheld=np.array(withheld) if any(withheld) else None,
        )

    def _decisions(self, registry: Registry, name: str) -> list[LabelSet]:
        """The predicted labels. A withheld answer's are not logged, so they are predicted again."""
        labels, kept = [e.labels for e in self.answers], {e.number for e in registry.versions(name)}
        withheld = [row for row, e in enumerate(self.answers) if e.withheld and e.version in kept]
        for rows, classes, result in self._classified(registry, name, withheld):
            for row, decisions in zip(rows, result.decisions, strict=True):
                labels[row] = tuple(compress(classes, decisions))
        return labels

    def _probabilities(self, registry: Registry, name: str, classes: list[str]) -> Floats:
        """Each version scores its rows again, since a log may have only the best few scores."""
        probabilities = np.zeros((len(self), len(classes)))
        for rows, theirs, result in self._classified(registry, name, range(len(self))):
            table = pd.DataFrame(result.probabilities, columns=theirs)
            probabilities[rows] = table.reindex(columns=classes, fill_value=0.0)
        return probabilities

    def _classified(
        self, registry: Registry, name: str, rows: Iterable[int]
    ) -> Iterator[tuple[list[int], list[str], Classification]]:
        """For each version that answered any of the rows: its rows, its classes and its results."""
        by_version = sorted(rows, key=lambda row: self.answers[row].version)
        for number, group in groupby(by_version, lambda row: self.answers[row].version):
            own, model = list(group), registry.load(registry.resolve(f"{name}/{number}"))
            batch = model.inputs.batch([self.labels[row].row.cells for row in own])
            yield own, model.classes, model.classify(batch)

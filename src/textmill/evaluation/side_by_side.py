"""Runs two versions on the rows of one file, which may or may not have labels."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from textmill.arrays import Array, Floats, Rows
from textmill.config.reading import ReadOptions
from textmill.data.dataset import text_keys
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling, LabelSet, indicators
from textmill.data.labels.class_names import choose_spellings, fold
from textmill.data.lineage import Lineage
from textmill.data.reading import read_table
from textmill.data.roles import require_columns
from textmill.data.source_info import source_info
from textmill.evaluation.metrics import Predictions
from textmill.models.model import Model
from textmill.models.withholding import Classification, confidence
from textmill.system.environment import without_secrets


@dataclass(frozen=True)
class LoadedVersion:
    name: str  # such as `tickets/3`
    model: Model
    lineage: Lineage


@dataclass(frozen=True)
class Side:
    """One version's results for every row."""

    version: LoadedVersion
    classes: list[str]  # the model's, under the names that both versions share
    texts: list[str]
    result: Classification

    @cached_property
    def keys(self) -> Array:
        return text_keys(self.texts)

    @cached_property
    def answers(self) -> list[LabelSet | None]:
        """Each row's classes, or None if its answer is withheld."""
        rows = zip(self.result.decisions, self.result.withheld, strict=True)
        return [None if out else tuple(sorted(set(compress(self.classes, on)))) for on, out in rows]

    @cached_property
    def confidence(self) -> Floats:
        result = self.result
        return confidence(result.probabilities, result.decisions, self.version.model.multilabel)

    @property
    def learned_rows(self) -> int:
        """The number of rows whose text the version was trained on."""
        return int(np.isin(self.keys, self.version.lineage.learned_keys).sum())


@dataclass(frozen=True)
class SideBySide:
    """A file's rows, with their labels and both versions' results."""

    name: str
    table: pd.DataFrame
    labels: list[LabelSet | None]  # None for a row that has no label
    sides: list[Side]
    notes: list[str]
    counts_absent_classes: bool = True  # as in `Predictions`

    @cached_property
    def differing(self) -> Rows:
        """The rows for which a user of one version would get another answer from the other."""
        first, second = (side.answers for side in self.sides)
        return np.flatnonzero([one != other for one, other in zip(first, second, strict=True)])

    @cached_property
    def labelled(self) -> Rows:
        return np.flatnonzero([each is not None for each in self.labels])

    def predictions(self) -> list[Predictions]:
        """Both versions' predictions for the labelled rows, over the same classes."""
        first, second = self.sides
        labels = [each for each in self.labels if each is not None]
        classes = list(dict.fromkeys([*second.classes, *first.classes]))
        classes += sorted(set().union(*labels) - set(classes))
        targets = indicators(labels, classes)
        multilabel = any(side.version.model.multilabel for side in self.sides)
        named = dict(zip(second.version.model.classes, second.classes, strict=True))
        positive = named.get(second.version.lineage.positive or "")
        pair = []
        for side in self.sides:
            result = side.result[self.labelled]
            probabilities, decisions = np.zeros(targets.shape), np.zeros(targets.shape, bool)
            for own, label in enumerate(side.classes):  # renaming may have merged two classes
                probabilities[:, classes.index(label)] += result.probabilities[:, own]
                decisions[:, classes.index(label)] |= result.decisions[:, own]
            pair.append(
                Predictions(
                    classes,
                    targets,
                    np.minimum(probabilities, 1),
                    decisions,
                    multilabel,
                    classes.index(positive) if positive else None,
                    self.counts_absent_classes,
                    withheld=result.withheld if side.version.model.withholding else None,
                )
            )
        return pair


def run_side_by_side(
    versions: list[LoadedVersion], source: str, labellings: list[Labelling], options: ReadOptions
) -> SideBySide:
    """Read a file and run both versions on it.

    Its labels are read with the first of `labellings` whose columns it has.
    """
    name, inputs = without_secrets(source), [each.model.inputs for each in versions]
    expected = [column for each in inputs for column in each.names]
    expected += [column for each in labellings for column in each.sources]
    layout = inputs[1].default_options(options)
    table = read_table(source, layout, expected=list(dict.fromkeys(expected)))
    notes = list(source_info(table).notes)
    notes += [f"Left out: {n:,} {why}." for why, n in source_info(table).left_out.items() if n]

    sides = classify_with_both(versions, name, table, options, notes)
    known = list(dict.fromkeys(sides[1].classes + sides[0].classes))
    labels = _read_labels(table, labellings, known, layout, notes)
    return SideBySide(name, table, labels, sides, notes)


def classify_with_both(
    versions: list[LoadedVersion],
    name: str,
    table: pd.DataFrame,
    options: ReadOptions,
    notes: list[str],
) -> list[Side]:
    """Each version's results for a table. What the user should know is added to `notes`."""
    inputs = [each.model.inputs for each in versions]
    sides, names = [], _shared_names(versions)
    for version, classes, others in zip(versions, names, reversed(names), strict=True):
        own = _with_text_at_hand(version.model.inputs, inputs, table)
        require_columns(table, own.names, name)
        if own.text != version.model.inputs.text:
            missing = version.model.inputs.text[0]
            notes.append(f"{name} has no column {missing!r}, so {version.name} reads {own.text}.")
        renamed = [
            f"{old!r} as {new!r}"
            for old, new in zip(version.model.classes, classes, strict=True)
            if old != new
        ]
        if renamed:
            notes.append(f"For {version.name}, counted {', '.join(renamed[:20])}.")
        if only := sorted(set(classes) - set(others)):
            notes.append(f"Only {version.name} has the classes {only[:20]}.")
        batch = own.batch(table, options)
        sides.append(Side(version, classes, batch.texts, version.model.classify(batch)))
    return sides


def _with_text_at_hand(own: Inputs, both: list[Inputs], table: pd.DataFrame) -> Inputs:
    """`own`, changed to read another text column if the table lacks its only one."""
    if len(own.text) > 1 or own.text[0] in table:
        return own
    choices = [*(each.text for each in both), [source_info(table).text or ""]]
    choices += [list(table.columns)] if table.shape[1] == 1 else []
    return replace(own, text=next((c for c in choices if set(c) <= set(table.columns)), own.text))


def _shared_names(versions: list[LoadedVersion]) -> list[list[str]]:
    """Each version's classes, renamed by the other's `class_names` and spelled as the second's."""
    renamed = []
    for version, other in zip(versions, reversed(versions), strict=True):
        new = {fold(old): name for old, name in other.lineage.labelling.class_names.items()}
        kept = other.model.classes
        renamed.append([c if c in kept else new.get(fold(c)) or c for c in version.model.classes])
    spelling, _ = choose_spellings(Counter(renamed[0] + renamed[1]), renamed[1])
    return [[spelling[label] for label in classes] for classes in renamed]


def _read_labels(
    table: pd.DataFrame,
    labellings: list[Labelling],
    known: list[str],
    options: ReadOptions,
    notes: list[str],
) -> list[LabelSet | None]:
    """Each row's label, if it has one. What the user should know is added to `notes`."""
    fitting = [each for each in labellings if set(each.sources) <= set(table.columns)]
    if defined := source_info(table).label:  # by a format such as fastText
        fitting += [replace(e, columns=[defined]) for e in labellings if len(e.columns) == 1]
    if not fitting:
        notes.append(
            f"There is no column {', '.join(map(repr, labellings[0].sources[:20]))}, so the "
            "versions are not scored. If the labels are in another column, give --label."
        )
        return [None] * len(table)
    if len({(each.rule, *each.columns) for each in labellings}) > 1:
        used = fitting[0].rule or ", ".join(fitting[0].columns[:20])
        notes.append(f"The versions learned from different labels. Both are scored on {used!r}.")
    # A class that one version dropped still counts if the other has it.
    class_names = {
        old: new
        for each in reversed(labellings)
        for old, new in each.class_names.items()
        if new or old not in known
    }
    labels = replace(fitting[0], class_names=class_names).read(table, options, known)
    notes += labels.notes
    if unclear := sum(labels.unclear):
        notes.append(f"The labels of {unclear:,} rows cannot be read, so they are not scored.")
    if unknown := sorted(set().union(*filter(None, labels.sets)) - set(known)):
        notes.append(f"Neither version has these classes, which count as errors: {unknown[:20]}.")
    return labels.sets

"""How the challenger's data differs from a champion's. A repeated row counts once."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from textmill.arrays import Array
from textmill.data.lineage import Lineage

# A class that is gone counts as renamed if this share of its rows now have the same new label.
_RENAMED_SHARE = 0.9


@dataclass(frozen=True)
class ClassChange:
    """How many of one class's rows have been removed or relabelled since the champion.

    Rows that the champion got wrong are not counted. That lets users clean up a typo or a batch of
    junk without anyone's approval. Nor are rows that a person has mended or deleted one by one.
    """

    rows: int
    removed: int = 0
    relabelled: int = 0
    recall: float = 1  # `rows` as a share of all the rows that the class had


@dataclass(frozen=True)
class Changes:
    """The texts, classes and columns that have changed since a champion."""

    changed: bool
    added: int = 0
    removed: int = 0
    relabelled: int = 0
    stored: int = 0  # the champion's labels that were only in the label database
    stored_removed: int = 0
    new_classes: list[str] = field(default_factory=list)
    listed_classes: list[str] = field(default_factory=list)  # the champion had these, with no row
    lost_classes: list[str] = field(default_factory=list)
    new_columns: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)  # a lost class, and its rows' new label
    renamed_by_job: bool = False  # through `class_names`, so a person has asked for it
    classes: dict[str, ClassChange] = field(default_factory=dict)

    @classmethod
    def between(cls, old: Lineage, new: Lineage, wrong_keys: Array) -> "Changes":
        """The changes from `old` to `new`. `wrong_keys` are the texts the champion got wrong."""
        old_sizes, new_sizes = old.class_sizes(), new.class_sizes()
        lost = sorted(old_sizes.keys() - new_sizes.keys())
        old_labels, new_labels = _labels_by_text(old), _labels_by_text(new)
        deleted = np.setdiff1d(old.stored_keys, new.keys)
        exempt = set(np.concatenate([wrong_keys, new.mended_keys, deleted]).tolist())
        fates = Counter(
            _Fate(labels, new_labels.get(key), key in exempt) for key, labels in old_labels.items()
        )
        renamed = {label: name for label in lost if (name := _new_name(label, fates))}
        by_job = {label: name for label, name in renamed.items() if _job_renames(label, old, new)}

        answerable: Counter[str] = Counter()
        removed: Counter[str] = Counter()
        relabelled: Counter[str] = Counter()
        relabelled_rows = 0
        for (before, after, is_exempt), count in fates.items():
            before = frozenset(by_job.get(label, label) for label in before)
            relabelled_rows += count * (after not in (None, before))
            if is_exempt:
                continue
            answerable.update(dict.fromkeys(before, count))
            if after is None:
                removed.update(dict.fromkeys(before, count))
            else:  # a row that only gains labels counts against the classes that it gains
                relabelled.update(dict.fromkeys(before - after or after - before, count))

        return cls(
            changed=old.fingerprint != new.fingerprint or _listed(old) != _listed(new),
            added=len(new_labels.keys() - old_labels.keys()),
            removed=len(old_labels.keys() - new_labels.keys()),
            relabelled=relabelled_rows,
            stored=len(old.stored_keys),
            stored_removed=len(deleted),
            new_classes=sorted(new_sizes.keys() - old_sizes.keys() - set(renamed.values())),
            listed_classes=sorted(_listed(old)),
            lost_classes=[label for label in lost if label not in by_job],
            new_columns=[name for name in new.columns if name not in old.columns],
            renamed=renamed,
            renamed_by_job=bool(by_job),
            classes={
                label: ClassChange(
                    n, removed[label], relabelled[label], n / (old_sizes[label] or n)
                )
                for label, n in answerable.items()
            },
        )

    def __str__(self) -> str:
        if not self.changed:
            return "the data is unchanged"
        counts = f"{self.added:,} texts added, {self.removed:,} removed"
        names = [f"{old!r} is now {new!r}" for old, new in list(self.renamed.items())[:3]]
        return ", ".join([counts, f"{self.relabelled:,} relabelled", *names])


class _Fate(NamedTuple):
    """What became of one of the champion's texts."""

    before: frozenset[str]
    after: frozenset[str] | None  # None if the text is gone
    is_exempt: bool  # whether it may change without counting: see `ClassChange`


def _listed(lineage: Lineage) -> set[str]:
    """The classes that were listed, and have no row."""
    return lineage.descriptions.keys() - lineage.class_sizes().keys()


def _labels_by_text(lineage: Lineage) -> dict[int, frozenset[str]]:
    """Every label that each text has, by the text's key."""
    sets = [frozenset(each) for each in lineage.label_sets]
    labels: dict[int, frozenset[str]] = {}
    for key, code in zip(lineage.keys.tolist(), lineage.label_codes.tolist(), strict=True):
        labels[key] = labels[key] | sets[code] if key in labels else sets[code]
    return labels


def _job_renames(label: str, old: Lineage, new: Lineage) -> bool:
    """Whether a change in the job's `class_names` did away with this name."""
    before, after = old.labelling.class_names, new.labelling.class_names
    return after.get(label, label) != label or (label in set(before.values()) - set(after.values()))


def _new_name(label: str, fates: Counter[_Fate]) -> str | None:
    """The label that nearly all the remaining rows of a lost class carry now, if there is one."""
    remaining = 0
    gained: Counter[str] = Counter()
    for (before, after, _), count in fates.items():
        if label in before and after:
            remaining += count
            gained.update(dict.fromkeys(after - before, count))
    name, rows = max(gained.items(), key=lambda item: item[::-1], default=(None, 0))
    return name if rows >= _RENAMED_SHARE * remaining else None

"""From a table's cells to classes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from textmill.arrays import Indicators
from textmill.config.reading import ReadOptions
from textmill.data.cells import literal_items
from textmill.data.label_rule import LabelRule
from textmill.errors import InputError
from textmill.parts import Part
from textmill.text.normal_forms import normal_form

if TYPE_CHECKING:
    import pandas as pd

LabelSet = tuple[str, ...]  # a row's classes: exactly one, unless the job is multi-label
_LONGEST_LIST = 100_000
_YES = {"1", "1.0", "1,0", "true", "yes", "y"}
_NO = {"0", "0.0", "0,0", "false", "no", "n"}


@dataclass(frozen=True)
class Labels:
    """Each row's classes. None is a row that is not labelled yet, or whose label is `unclear`."""

    sets: list[LabelSet | None]
    unclear: list[bool]  # in a multi-label job, a cell that is not 0, 1 or a list
    multilabel: bool
    notes: list[str]


@dataclass(frozen=True)
class Labelling(Part, kind="labelling"):
    """Where the labels are: one column, a column of lists, several 0/1 columns, or a rule."""

    columns: list[str]
    rule: str | None = None
    class_names: dict[str, str] = field(default_factory=dict)

    @property
    def sources(self) -> list[str]:
        return LabelRule(self.rule).columns if self.rule else self.columns

    def read(self, table: "pd.DataFrame", options: ReadOptions, known: Sequence[str]) -> Labels:
        """A class that `known` also holds, case and outer spaces aside, is spelled as there."""
        if len(self.columns) > 1:
            keys = list(zip(*(table[name].tolist() for name in self.columns), strict=True))
        elif self.rule:
            keys = [(cell,) for cell in LabelRule(self.rule).apply(table, options)]
        else:
            keys = [(cell,) for cell in table[self.columns[0]].tolist()]
        counts = Counter(keys)
        parsed, unclear, multilabel = self._parse(list(counts))
        uses: Counter[str] = Counter()
        for key, labels in parsed.items():
            uses.update(dict.fromkeys(labels, counts[key]))
        spelling, notes = _one_spelling(uses, known)
        sets = {
            key: tuple(sorted({spelling[label] for label in labels}))
            for key, labels in parsed.items()
        }
        return Labels([sets.get(k) for k in keys], [k in unclear for k in keys], multilabel, notes)

    def _parse(self, keys: list[LabelSet]) -> tuple[dict[LabelSet, list[str]], set[LabelSet], bool]:
        filled = [key for key in keys if all(cell.strip() for cell in key)]
        unclear: set[LabelSet] = set()
        if len(self.columns) > 1:
            unclear = {key for key in filled if any(_fold(c) not in _YES | _NO for c in key)}
            parsed = {
                key: [name for name, c in zip(self.columns, key, strict=True) if _fold(c) in _YES]
                for key in filled
                if key not in unclear
            }
            multilabel = True
        else:
            lists = {key: _as_list(key[0]) for key in filled}
            unclear = {key for key, items in lists.items() if items is None}
            multilabel = len(unclear) < len(lists) / 2
            if multilabel:
                parsed = {key: items for key, items in lists.items() if items is not None}
            else:
                parsed, unclear = {key: list(key) for key in filled}, set()
        names = self.class_names
        named = {k: [names.get(label.strip(), label) for label in v] for k, v in parsed.items()}
        return named, unclear, multilabel


def indicators(sets: Sequence[LabelSet], classes: list[str]) -> Indicators:
    distinct = {labels: position for position, labels in enumerate(dict.fromkeys(sets))}
    patterns = np.zeros((len(distinct), len(classes)), bool)
    column = {label: position for position, label in enumerate(classes)}
    for labels, position in distinct.items():
        patterns[position, [column[label] for label in labels]] = True
    return patterns[np.array([distinct[labels] for labels in sets], np.intp)]


def find_class(label: str, classes: list[str], key: str) -> int:
    """The position of a class that the job's `key` names."""
    folded = [_fold(each) for each in classes]
    if _fold(label) not in folded:
        raise InputError(f"`{key}` names the class {label!r}. The classes are {classes[:30]}.")
    return folded.index(_fold(label))


def _fold(label: str) -> str:
    return normal_form("NFC", label).strip().casefold()


def _as_list(cell: str) -> list[str] | None:
    """The items of a list as JSON or Python writes it. `[bug]` is a class's name, and no list."""
    is_bracketed = cell.lstrip().startswith("[") and len(cell) < _LONGEST_LIST
    items = literal_items(cell.strip()) if is_bracketed else None
    return None if items is None else [item for item in items if item.strip()]


def _one_spelling(uses: Counter[str], known: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    variants = defaultdict(list)
    for label in sorted(uses, key=lambda label: (-uses[label], label)):
        variants[_fold(label)].append(label)
    established = {_fold(label): label for label in known}
    spelling, notes = {}, []
    for folded, labels in variants.items():
        chosen = established.get(folded, labels[0].strip())
        spelling.update(dict.fromkeys(labels, chosen))
        if others := [label for label in labels if label != chosen]:
            notes.append(f"Read {', '.join(map(repr, others[:5]))} as the class {chosen!r}.")
    return spelling, notes

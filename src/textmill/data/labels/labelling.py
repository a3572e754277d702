"""Reads each row's classes from a table's label columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from textmill.arrays import Indicators, Rows
from textmill.config.reading import ReadOptions
from textmill.data.cells import escape_formula
from textmill.data.labels.class_names import choose_spellings, fold
from textmill.data.labels.parsing import NO, Parsed, load_structure, parse_flags, parse_structures
from textmill.data.labels.rule import LabelRule
from textmill.data.labels.separators import find_separator, split_cells
from textmill.errors import InputError
from textmill.parts import Part

if TYPE_CHECKING:
    import pandas as pd

LabelSet = tuple[str, ...]  # a row's classes: exactly one, unless the job is multi-label
# A spreadsheet writes these where a formula, such as a look-up of the label, has no answer.
_BLANKS = {"", "#n/a", "#ref!", "#value!", "#name?", "#div/0!"}


@dataclass(frozen=True)
class Labels:
    """The labels of a table's rows."""

    sets: list[LabelSet | None]  # None if the row is not labelled yet, or is unclear
    unclear: list[bool]  # whether the row's label could not be read
    labelling: "Labelling"  # the one that was used, with what was decided from the cells
    description: str  # what the cells hold: "names joined by '|'"
    notes: list[str]

    @property
    def multilabel(self) -> bool:
        return self.labelling.multilabel is True

    def __getitem__(self, rows: Rows) -> "Labels":
        kept = rows.tolist()
        sets, unclear = [self.sets[row] for row in kept], [self.unclear[row] for row in kept]
        return replace(self, sets=sets, unclear=unclear)


@dataclass(frozen=True)
class Labelling(Part, kind="labelling"):
    """Where a table's labels are, and how their cells are read. It is saved with each version.

    Of the four settings from `separator` on, None means "decide from the cells". Their defaults
    are how versions that were saved without them read their data.
    """

    columns: list[str]  # one column, several 0/1 columns, or none if the table has no labels
    rule: str | None = None  # in place of columns: see `LabelRule`
    class_names: dict[str, str] = field(default_factory=dict)  # new names; "" drops the label
    separator: str | None = ""  # joins classes in a cell; "none" keeps even a list whole
    multilabel: bool | Literal["if lists"] | None = "if lists"
    vectors: bool | None = False  # whether [0, 1, 0] marks classes by position
    blank_is_zero: bool | None = False  # in 0/1 columns
    text_columns: list[str] = field(default_factory=list)  # the columns that the labels are about

    @property
    def sources(self) -> list[str]:
        """The columns that the labels come from."""
        return LabelRule(self.rule).columns if self.rule else self.columns

    def read(self, table: "pd.DataFrame", options: ReadOptions, known: Sequence[str]) -> Labels:
        """The table's labels. A class in `known` keeps its spelling, and is never split."""
        cells: list[Any]
        parsed: Parsed[Any]
        if len(self.columns) > 1:
            cells = list(zip(*(table[name].tolist() for name in self.columns), strict=True))
        elif self.rule:
            cells = LabelRule(self.rule).apply(table, options)
        else:
            cells = table[self.columns[0]].tolist() if self.columns else [""] * len(table)
        counts: Counter[Any] = Counter(cells)
        if len(self.columns) > 1:
            settled, parsed = self._parse_flags(counts)
        else:
            settled, parsed = self._parse_column(counts, [*known, *self.class_names])
        if not isinstance(settled.multilabel, bool):
            settled = replace(settled, multilabel=parsed.multilabel)

        names = self._renamed(parsed.names)
        uses: Counter[str] = Counter()
        for cell, each in names.items():
            uses.update(dict.fromkeys(each, counts[cell]))
        spelling, notes = choose_spellings(uses, known)
        sets = {cell: tuple(sorted(set(map(spelling.__getitem__, names[cell])))) for cell in names}
        unclear = parsed.unclear
        if not settled.multilabel:
            unclear = unclear | {cell for cell, each in sets.items() if len(each) > 1}
            if () in sets.values():
                empty = sum(counts[cell] for cell, each in sets.items() if not each)
                notes.append(
                    f"{empty:,} rows list no class, and count as not labelled yet. If they mean "
                    "that no class applies, give --set multilabel=true."
                )
            sets = {cell: each for cell, each in sets.items() if len(each) == 1}
        by_row = [sets.get(cell) for cell in cells]
        return Labels(by_row, [c in unclear for c in cells], settled, parsed.description, notes)

    def current_name(self, name: str) -> str:
        """The name that `class_names` gives a class, unless it is already one of those names."""
        if name in self.class_names.values():
            return name
        return next(iter(self._renamed({name: [name]}).get(name, [])), "")

    def _parse_flags(
        self, rows: Counter[tuple[str, ...]]
    ) -> tuple["Labelling", Parsed[tuple[str, ...]]]:
        blank_is_zero = self.blank_is_zero
        if blank_is_zero is None:
            blank_is_zero = NO.isdisjoint(map(fold, set().union(*rows)))
        parsed = parse_flags(rows, self.columns, blank_is_zero)
        return replace(self, blank_is_zero=blank_is_zero), parsed

    def _parse_column(
        self, counts: Counter[str], known: list[str]
    ) -> tuple["Labelling", Parsed[str]]:
        blanks = _BLANKS.difference(map(fold, known))
        cells = Counter({cell: rows for cell, rows in counts.items() if fold(cell) not in blanks})
        multilabel, separator = self.multilabel, self.separator
        if multilabel == "if lists":
            lists = sum(isinstance(load_structure(cell), list) for cell in cells)
            multilabel = 2 * lists > len(cells)
        if separator != "none" and (
            parsed := parse_structures(cells, known, self.vectors, single=multilabel is False)
        ):
            return replace(self, multilabel=multilabel, vectors=parsed.vectors), parsed
        if separator is None and multilabel is not False:
            separator = find_separator(cells, known, multilabel is True)
        if separator and separator != "none":
            names = split_cells(cells, separator, known)
            parsed = Parsed(f"names joined by {separator!r}", names, multilabel=True)
        else:
            parsed = Parsed("names", {cell: [cell] for cell in cells})
        return replace(self, multilabel=multilabel, separator=separator), parsed

    def _renamed(self, names: dict[Any, list[str]]) -> dict[Any, list[str]]:
        """With `class_names` applied. A cell whose names are all dropped is not labelled."""
        if not self.class_names:
            return names
        given = self.class_names
        new = {fold(escape_formula(old)): name for old, name in given.items()}
        new |= {fold(old): name for old, name in given.items()} | given
        renamed = {
            cell: [name for old in each if (name := new.get(old.strip(), new.get(fold(old), old)))]
            for cell, each in names.items()
        }
        keeps_all = len(self.columns) > 1  # the other 0/1 columns still say what the row is
        return {c: each for c, each in renamed.items() if each or keeps_all or not names[c]}


def indicators(sets: Sequence[LabelSet], classes: list[str]) -> Indicators:
    """A rows x classes matrix that is true where the row has the class."""
    distinct = {labels: position for position, labels in enumerate(dict.fromkeys(sets))}
    patterns = np.zeros((len(distinct), len(classes)), bool)
    column = {label: position for position, label in enumerate(classes)}
    for labels, position in distinct.items():
        patterns[position, [column[label] for label in labels]] = True
    return patterns[np.array([distinct[labels] for labels in sets], np.intp)]


def find_class(label: str, classes: list[str], key: str) -> int:
    """The position in `classes` of a class that the job names under `key`."""
    if label in classes:
        return classes.index(label)
    folded = [fold(each) for each in classes]
    if fold(label) not in folded:
        raise InputError(f"`{key}` names the class {label!r}. The classes are {classes[:30]}.")
    return folded.index(fold(label))

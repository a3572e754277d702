"""A summary of what was read, for the terminal, `--json`, the reports and MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `import textmill` loads this module, and must stay quick
    import pandas as pd

    from textmill.data.inputs import Inputs
    from textmill.data.labels import Labels
    from textmill.data.source_info import SourceInfo

NOT_LABELLED = "not labelled yet"
_MOST_LISTED = 20


@dataclass(frozen=True)
class DataSummary:
    """How a source was read: its format, its columns, its rows and its classes."""

    format: str
    files: int
    text: list[str]
    label: list[str]  # the label's columns, or those that its rule uses
    label_cells: str  # what they hold: "names joined by '|'"
    features: list[str]
    columns_left_out: list[str]
    rows_read: int
    rows_used: int
    rows_left_out: dict[str, int]  # by reason
    multilabel: bool
    classes: dict[str, int]  # the rows of each, largest first
    stored_labels: int = 0  # how many labels from the label database are used
    selected_rows: int = 0  # how many of them only train, as they were not drawn at random
    unlabelled_rows: int = 0  # the distinct texts with no label that the search may learn from

    @classmethod
    def of(
        cls,
        table: "pd.DataFrame",
        source: "SourceInfo",
        inputs: "Inputs",
        labels: "Labels",
        class_sizes: dict[str, int],
        left_out: dict[str, int],
        other_columns: Sequence[str] = (),
    ) -> "DataSummary":
        """`left_out` counts the table's unused rows. `other_columns` have some other use."""
        label, rule = labels.labelling.sources, labels.labelling.rule
        used = {*inputs.names, *label, *other_columns}
        return cls(
            format=source.format,
            files=len(source.files),
            text=inputs.text,
            label=label,
            label_cells=f"1 where {rule}" if rule else labels.description,
            features=list(inputs.features),
            columns_left_out=[name for name in table.columns if name not in used],
            rows_read=len(table) + sum(source.left_out.values()),
            rows_used=len(table) - sum(left_out.values()),
            rows_left_out={why: rows for why, rows in (source.left_out | left_out).items() if rows},
            multilabel=labels.multilabel,
            classes=dict(sorted(class_sizes.items(), key=lambda pair: -pair[1])),
        )

    def facts(self) -> dict[str, str]:
        """The summary in words, under short headings."""
        reasons, used = dict(self.rows_left_out), "Rows used"
        if self.unlabelled_rows and not self.label:  # they are the data, so they are not left out
            reasons.pop(NOT_LABELLED, None)
            used = "Labelled rows"
        left_out = ", ".join(f"{rows:,} ({why})" for why, rows in reasons.items())
        kind = "multi-label" if self.multilabel else "single-label"
        sizes = [f"{name[:60]!r} ({rows:,})" for name, rows in self.classes.items()]
        stored = f"{self.stored_labels:,}"
        if self.selected_rows:
            stored += f" ({self.selected_rows:,} not drawn at random, and so used only to train)"
        unlabelled = f"{self.unlabelled_rows:,}, which the model may learn from too"
        facts = {
            "Format": self.format + (f", {self.files:,} files" if self.files > 1 else ""),
            "Text": _columns(self.text),
            "Label": f"{_columns(self.label)} ({self.label_cells})" if self.label else "no column",
            "Features": _columns(self.features),
            "Columns left out": _columns(self.columns_left_out),
            used: f"{self.rows_used:,} of {self.rows_read:,}",
            "Rows left out": left_out,
            "Stored labels": stored if self.stored_labels else "",
            "Unlabelled texts": unlabelled if self.unlabelled_rows else "",
            "Classes": f"{len(sizes):,}, {kind}: {_listed(sizes)}" if sizes else "",
        }
        return {heading: text for heading, text in facts.items() if text}

    def lines(self) -> list[str]:
        """The facts as aligned lines for a terminal."""
        return [f"{heading + ':':<18}{text}" for heading, text in self.facts().items()]


def _columns(names: list[str]) -> str:
    return _listed([repr(name[:60]) for name in names])


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")

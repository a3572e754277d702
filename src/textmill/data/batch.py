"""The rows that a model is asked about, however they arrived."""

from dataclasses import dataclass, field

from textmill.arrays import Array, Rows


@dataclass(frozen=True)
class Batch:
    """One text for each row (several text columns are joined), and the parsed feature columns."""

    texts: list[str]
    columns: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Rows | slice) -> "Batch":
        texts = self.texts
        return Batch(
            texts[rows] if isinstance(rows, slice) else [texts[row] for row in rows.tolist()],
            {name: values[rows] for name, values in self.columns.items()},
        )

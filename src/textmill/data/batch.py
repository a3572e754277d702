"""The input of a model: parsed rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from textmill.arrays import Array, Rows

if TYPE_CHECKING:
    from textmill.text.tokens import Characters


@dataclass(frozen=True)
class Batch:
    """One text for each row (several text columns are joined), and the parsed feature columns."""

    texts: list[str]
    columns: dict[str, Array] = field(default_factory=dict)
    # A cache of text embeddings, keyed by encoder and text. `keeping_vectors` turns it on.
    vectors: dict[tuple[int, str], Array] | None = None

    @cached_property
    def characters(self) -> "Characters":
        """The normalised texts as arrays, computed once for both word and character n-grams."""
        from textmill.text.tokens import normalise, to_characters

        return to_characters(normalise(self.texts))

    def keeping_vectors(self) -> "Batch":
        """This batch with a cache, so that models that share an encoder embed each text once."""
        return replace(self, vectors={}) if self.vectors is None else self

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Rows | slice) -> "Batch":
        texts = self.texts
        part = Batch(
            texts[rows] if isinstance(rows, slice) else [texts[row] for row in rows.tolist()],
            {name: values[rows] for name, values in self.columns.items()},
            self.vectors,
        )
        if "characters" in vars(self) and isinstance(rows, slice) and rows.step is None:
            vars(part)["characters"] = self.characters.between(*rows.indices(len(self))[:2])
        return part

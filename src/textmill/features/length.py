"""Features of a text's length and style of writing."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from textmill.arrays import Floats, Matrix
from textmill.data.batch import Batch
from textmill.features.base import Block
from textmill.features.column_encoders import Scale, encode_side_by_side
from textmill.text.normal_forms import normal_form, plain_form

SHAPE = ("length", "capitals", "digits", "letters", "spaces", "ASCII")
_SHAPE_CHARACTERS = 500


def text_shapes(texts: list[str]) -> Floats:
    """Each text's length, and its share of each kind of character that `SHAPE` names."""
    shapes = np.empty((len(texts), len(SHAPE)))
    for row, text in enumerate(texts):
        text = plain_form(text)
        opening = text[:_SHAPE_CHARACTERS]
        tests = (str.isupper, str.isdigit, str.isalpha, str.isspace, str.isascii)
        shapes[row] = len(text), *(sum(map(test, opening)) / (len(opening) + 1) for test in tests)
    return shapes


@dataclass(frozen=True, eq=False)
class TextLength(Block, kind="text_length"):
    """The length before any cleaning, encoded as a number column is."""

    reads_raw_text: ClassVar[bool] = True

    scale_: Scale | None = None

    @property
    def extraction(self) -> Hashable:
        return self.kind

    def extract(self, batch: Batch) -> Floats:
        return np.array([len(normal_form("NFC", text)) for text in batch.texts], np.float64)

    def fit(self, extracted: Floats) -> Self:
        return replace(self, scale_=Scale.fit(extracted))

    def encode(self, extracted: Floats) -> Matrix:
        assert self.scale_ is not None, "fit comes before encode"
        return encode_side_by_side([self.scale_], [extracted])

"""The feature block that gives each text a pretrained model's sentence vector."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from textmill.arrays import Array, Floats, Matrix
from textmill.data.batch import Batch
from textmill.features.base import Block
from textmill.neural.runtime import Network
from textmill.neural.windows import MAX_WINDOWS, token_windows

# From windows x tokens x width to windows x width.
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda states: states.mean(axis=1),
    "cls": lambda states: states[:, 0].copy(),
    "max": lambda states: states.max(axis=1),
}
_LEAST_VARIANCE = 0.01
_TEXTS_AT_ONCE = 4096  # bounds the memory that token ids take


@dataclass(frozen=True, eq=False)
class Encoder(Block, kind="encoder"):
    """A frozen transformer, with its tokenizer and weights. `hub.open_encoder` makes one."""

    reads_raw_text: ClassVar[bool] = True

    name: str
    revision: str
    network: Network = field(repr=False)
    tokenizer: bytes = field(repr=False)
    pooling: str
    prompt: str = field(default="", kw_only=True)  # put before each window of a text
    max_windows: int = field(default=MAX_WINDOWS, kw_only=True)  # of a long text
    centre_: Floats | None = field(default=None, repr=False, kw_only=True)
    gain_: float = field(default=1.0, kw_only=True)

    @property
    def extraction(self) -> Hashable:
        return self.kind, self.name, self.revision, self.max_windows

    @property
    def is_local(self) -> bool:
        """Whether its name is the path of a folder, and not a name on Hugging Face."""
        is_path = self.name.startswith((".", "~", "/")) or self.name.count("/") > 1
        return is_path or Path(self.name).is_dir()

    def redacted(self) -> Self:
        return replace(self, name=Path(self.name).name) if self.is_local else self

    def extract(self, batch: Batch) -> Floats:
        if not batch.texts:
            return self._vectors([""])[:0]
        starts = range(0, len(batch), _TEXTS_AT_ONCE)
        pieces = (batch.texts[start : start + _TEXTS_AT_ONCE] for start in starts)
        return np.concatenate([self._cached_vectors(texts, batch.vectors) for texts in pieces])

    def fit(self, extracted: Floats) -> Self:
        """Learn to centre and scale the vectors, which some models make nearly alike."""
        centre = extracted.mean(axis=0)
        spread = float(np.sqrt(max(1 - centre @ centre, _LEAST_VARIANCE)))  # they have unit length
        return replace(self, centre_=centre, gain_=1 / spread)

    def encode(self, extracted: Floats) -> Matrix:
        return extracted if self.centre_ is None else (extracted - self.centre_) * self.gain_

    def _cached_vectors(
        self, texts: list[str], known: dict[tuple[int, str], Array] | None
    ) -> Floats:
        known, network = {} if known is None else known, id(self.network.onnx)
        if new := [text for text in dict.fromkeys(texts) if (network, text) not in known]:
            known.update(zip(((network, text) for text in new), self._vectors(new), strict=True))
        return np.array([known[network, text] for text in texts])

    def _vectors(self, texts: list[str]) -> Floats:
        """The mean of each text's windows, at unit length."""
        windows = token_windows(self.tokenizer, texts, self.prompt, self.max_windows)
        pooled = self.network.run([ids for text in windows for ids in text], POOLINGS[self.pooling])
        firsts = np.cumsum([0] + [len(text) for text in windows[:-1]])
        sums = np.add.reduceat(pooled, firsts)
        vectors: Floats = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors

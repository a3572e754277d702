"""The features of the texts being labelled: n-grams at once, and sentence vectors as they come."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textmill.arrays import Floats, Matrix, Rows
from textmill.data.batch import Batch
from textmill.errors import TextmillError
from textmill.features.ngrams import Ngrams
from textmill.features.reduction import side_by_side
from textmill.neural import hub
from textmill.neural.cache import embed
from textmill.neural.encoder import Encoder
from textmill.system.environment import cores
from textmill.system.terminal import note

_MOST_TERMS = 30_000  # for each kind of n-gram
# Each kind of n-gram with its weight. The squares of the weights add up to 1.
_NGRAMS = (
    (Ngrams("words", 1, 2, "sublinear", max_terms=_MOST_TERMS), 0.6),
    (Ngrams("chars", 3, 4, "sublinear", max_terms=_MOST_TERMS), 0.8),
)
# N-grams are counted in the start of each text, so that memory is bounded.
_ALL_CHARACTERS, _TEXT_CHARACTERS = 30_000_000, 2_000
_WIDTH = 2_048  # the number of columns that `Features.dense` hashes n-grams into
ENCODING_SECONDS = 120  # the large encoder is used if it can encode every text in this time


@dataclass(frozen=True)
class Features:
    """Some rows' n-grams and, if there are any, their sentence vectors. Both have unit length."""

    ngrams: Matrix
    vectors: Floats | None

    def __len__(self) -> int:
        return int(self.ngrams.shape[0])

    def __getitem__(self, rows: Rows) -> "Features":
        return Features(self.ngrams[rows], None if self.vectors is None else self.vectors[rows])

    @property
    def blocks(self) -> list[Matrix]:
        return [self.ngrams] if self.vectors is None else [self.ngrams, self.vectors]

    def cosines(self, few: "Features") -> Floats:
        """The cosine of each of these rows with each of a few others."""
        if self.vectors is None or few.vectors is None:
            return np.asarray((self.ngrams @ few.ngrams.T).toarray())
        return self.vectors @ few.vectors.T

    def dense(self) -> Floats:
        """The vectors, or else the n-grams hashed into few columns, which keeps their cosines."""
        if self.vectors is not None:
            return self.vectors
        ngrams = self.ngrams
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), ngrams.shape[1])
        entries = (ngrams.data * signs[ngrams.indices], ngrams.indices % _WIDTH, ngrams.indptr)
        return np.asarray(sparse.csr_array(entries, shape=(len(self), _WIDTH)).toarray())


class FeatureTable:
    """The features of distinct texts, by position. One thread may encode while another reads."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = list(dict.fromkeys(texts))
        self.is_encoded = np.zeros(len(self.texts), bool)
        self._positions = {text: position for position, text in enumerate(self.texts)}
        self._characters = min(_TEXT_CHARACTERS, _ALL_CHARACTERS // len(self.texts))
        self._blocks, matrices, batch = [], [], self._starts(self.texts)
        for unfitted, weight in _NGRAMS:
            counts = unfitted.extract(batch)
            block = unfitted.fit(counts)
            self._blocks.append((block, weight))
            matrices.append(weight * block.encode(counts))
        self._ngrams = side_by_side(matrices)
        self._vectors = np.zeros((len(self.texts), 0), np.float32)
        self._sum: Floats | float = 0.0  # of the vectors so far
        self._lock = threading.Lock()

    def positions(self, texts: Sequence[str]) -> Rows:
        """Each text's position. A new text is added, but the vocabulary does not grow."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._positions]:
            self._positions |= {text: len(self.texts) + n for n, text in enumerate(new)}
            self.texts += new
            batch = self._starts(new)
            added = side_by_side([weight * each.transform(batch) for each, weight in self._blocks])
            self._ngrams = sparse.vstack([self._ngrams, added], format="csr")
            with self._lock:
                self._vectors = np.pad(self._vectors, [(0, len(new)), (0, 0)])
                self.is_encoded = np.pad(self.is_encoded, (0, len(new)))
        return np.array([self._positions[text] for text in texts], np.intp)

    def encode(self, encoder: Encoder, rows: Rows, deadline: float = math.inf) -> None:
        """Give these rows their vectors, unless that cannot be done by `deadline`."""
        rows = np.unique(rows[~self.is_encoded[rows]])
        texts = [self.texts[row] for row in rows]
        if not texts or (vectors := embed(encoder, texts, deadline=deadline)) is None:
            return
        with self._lock:
            if not self.is_encoded.any():
                self._vectors = np.zeros((len(self.is_encoded), vectors.shape[1]), np.float32)
            self._sum = self._sum + vectors[~self.is_encoded[rows]].sum(axis=0)
            self._vectors[rows], self.is_encoded[rows] = vectors, True

    def features(self, rows: Rows, *, with_vectors: bool) -> Features:
        if not with_vectors:
            return Features(self._ngrams[rows], None)
        # Some encoders make all vectors nearly alike, until their mean is taken away.
        with self._lock:
            vectors = self._vectors[rows]
            vectors -= self._sum / int(self.is_encoded.sum())
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-6
        return Features(self._ngrams[rows], vectors)

    def _starts(self, texts: list[str]) -> Batch:
        return Batch([text[: self._characters] for text in texts])


def load_encoder(texts: list[str], name: str | None) -> Encoder | None:
    """The named encoder, or one that suits these texts. None, with a note, if none loads."""
    best, *others = [name] if name else hub.encoders_to_freeze(texts, ENCODING_SECONDS * cores())
    is_large = best in (hub.LARGE_ENGLISH, hub.LARGE_MULTILINGUAL)
    # If no large encoder is used, take the fastest small one, since a person is waiting.
    names = [best, *others[-1:]] if is_large else [best, *others][-1:]
    for each in names:
        try:
            return hub.open_encoder(each)
        except TextmillError as error:
            if each == names[-1]:
                note(f"Going on with n-grams alone. {error}")
    return None

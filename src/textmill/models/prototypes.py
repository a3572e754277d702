"""The head that scores each class by how near a text's vector is to the class's prototypes."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Floats, Matrix, Rows
from textmill.models.base import Head

_SHARPNESS = 15  # the inverse temperature of the softmax over prototypes
_LEAST_SHARE = 1e-9  # so that a distant class is unlikely, and not impossible


@dataclass(frozen=True, eq=False)
class Prototypes(Head, kind="prototypes"):
    """A class's score is the log of its share of a softmax over the similarities to prototypes."""

    vectors: Floats  # of unit length, in the order of their classes
    firsts: Rows  # the position of each class's first prototype

    def scores(self, features: list[Matrix]) -> Floats:
        similarities = features[0] @ self.vectors.T
        weights = np.exp(_SHARPNESS * (similarities - similarities.max(axis=1, keepdims=True)))
        by_class = np.add.reduceat(weights, self.firsts, axis=1)
        return np.asarray(np.log(by_class / by_class.sum(axis=1, keepdims=True) + _LEAST_SHARE))

"""Reduces a feature matrix, by rescaling and dropping columns or by PCA."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textmill.arrays import Array, Floats, Matrix
from textmill.features.term_index import ABSENT
from textmill.features.weighting import weigh
from textmill.parts import Part


def side_by_side(matrices: list[Matrix]) -> Matrix:
    """The blocks' matrices as one CSR array."""
    blocks = [sparse.csr_array(matrix, dtype=np.float32) for matrix in matrices]
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")


@dataclass(frozen=True, eq=False)
class Rescaling(Part, kind="rescaling"):
    """A factor for each column. Those with a factor of 0 are dropped."""

    factors: Floats

    def apply(self, features: Matrix) -> Matrix:
        kept = self.factors != 0
        if (self.factors == 1).all():
            return features
        new_column = np.where(kept, np.cumsum(kept) - 1, ABSENT).astype(np.int32)
        factors = self.factors[kept].astype(np.float32)
        return weigh(features.data, new_column[features.indices], features.indptr, factors)

    def absorb(self, weights: Floats) -> Floats:
        """Convert weights for the rescaled columns into weights for the original ones."""
        kept = self.factors != 0
        widened = np.zeros((len(kept), weights.shape[1]), np.float32)
        widened[kept] = weights * self.factors[kept, None]
        return widened


def inverse_deviations(features: Matrix) -> Floats:
    """The factors that standardise each column. There is no centring, so sparse stays sparse."""
    from sklearn.preprocessing import StandardScaler

    return np.asarray(1 / StandardScaler(with_mean=False).fit(features).scale_)


@dataclass(frozen=True, eq=False)
class Projection(Part, kind="projection"):
    """Principal components, shifted and clipped to be non-negative as naive Bayes needs."""

    components: Array
    shift: Array

    @classmethod
    def fit(cls, features: Matrix, size: int, seed: int) -> "Projection":
        from sklearn.decomposition import PCA

        if min(features.shape) < 2:
            components = np.eye(features.shape[1], 1, dtype=np.float32)
        else:
            size = min(size, min(features.shape) - 1)
            pca = PCA(size, svd_solver="arpack", random_state=seed).fit(features)
            components = np.ascontiguousarray(pca.components_.T, np.float32)
        return cls(components, -(features @ components).min(axis=0))

    def apply(self, features: Matrix) -> Matrix:
        return sparse.csr_array(np.maximum(features @ self.components + self.shift, 0))

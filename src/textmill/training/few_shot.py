"""Linear classifiers that learn from class names, a few labelled rows and many unlabelled ones.

These are pure functions of feature matrices. Their constants were chosen on rows taken from the
training files of intent, sentiment and spam data sets.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import regex
from scipy import linalg, sparse
from scipy.special import softmax

from textmill.arrays import Floats, Indicators, Matrix
from textmill.models.linear import Linear
from textmill.models.solver import solve

_WORD_BREAK = regex.compile(r"[\s_\-./:]+|(?<=\p{Ll})(?=\p{Lu})")
_WORD = regex.compile(r"[A-Za-z]{2}|[^\P{L}A-Za-z]")  # one letter can be a word in other scripts
_EXPECTED_SEPARATION, _MOST_NAME_ROWS = 2.0, 3.0
# Shrinkage is added to each eigenvalue of a covariance whose eigenvalues sum to 1.
_SHRINKAGE, _SHRINKAGE_ROWS = (0.001, 0.004), 1.8
_COSINE_SCALE = 16  # turns cosines into log-odds
_SHARPNESS = 3.0  # turns standardised scores into log-odds
# The weight of the first scores in each round of self-training, so that classes do not drift.
_FIRST_SCORES_KEPT = 0.15
_BALANCING = 0.5  # 1 would force the expected shares on the classes, and 0 would ignore them
_NEIGHBOURS, _SPREADING, _GRAPH_DIMENSIONS = 10, 0.7, 256


@dataclass(frozen=True)
class Examples:
    """Rows to learn from. A row of weight 2 counts as two rows."""

    features: Matrix  # a dense array of centred vectors, or a CSR array of n-grams
    targets: Indicators
    weights: Floats

    def __add__(self, other: "Examples") -> "Examples":
        stack = sparse.vstack if sparse.issparse(self.features) else np.vstack
        return Examples(
            stack([self.features, other.features]),
            np.vstack([self.targets, other.targets]),
            np.r_[self.weights, other.weights],
        )


Learner = Callable[[Examples], Linear]


def class_text(name: str, description: str = "") -> str:
    """The words that stand for a class, such as "card arrival". For a code like `Q7`, none."""
    words = _WORD_BREAK.sub(" ", name).strip().lower() if _WORD.search(name) else ""
    return ": ".join(filter(None, [words, description.strip()]))


def with_names(examples: Examples, names: Matrix) -> Examples:
    """The examples, and one more for each class: the features of its name.

    A name's weight is how much nearer it is to its class's rows than to the others, in standard
    deviations. So a misleading name counts for nothing. With few rows, the weight is shrunk towards
    the mean for all the names. A class with no name has a row of zeros in `names`.
    """
    similarity, targets = _dense(examples.features @ names.T), examples.targets
    sizes, is_named = targets.sum(axis=0), abs(names).sum(axis=1) > 0
    separation = np.zeros(len(sizes))
    if len(targets):
        scaled = (similarity - similarity.mean(axis=0)) / (similarity.std(axis=0) + 1e-9)
        separation = (scaled * targets).sum(axis=0) * len(targets) / (len(targets) - sizes).clip(1)
    usual = (separation.sum() + 5 * _EXPECTED_SEPARATION) / (sizes[is_named].sum() + 5)
    weights = np.clip((separation + 2 * usual) / (sizes + 2), 0, _MOST_NAME_ROWS)
    # A class with no row has only its name, so that counts as at least one row.
    weights = np.where(sizes > 0, weights, np.maximum(weights, 1))
    return examples + Examples(names, np.eye(len(sizes), dtype=bool), weights * is_named)


def fit_lda(examples: Examples, labelled: int = 0, *, refine: bool = False) -> Linear:
    """Shrunk linear discriminant analysis, for vectors with one label each.

    Each class's direction is scaled to unit length. So a class is not favoured for having many
    rows, and one that has only its name can compete. The more `labelled` rows there are, the less
    the covariance is shrunk. `refine` then moves classes that are confused further apart.
    """
    sums, sizes, scatter = _moments(examples)
    means = sums / np.maximum(sizes, 1e-6)
    within = scatter - means @ sums.T
    # With one example of each class, rounding errors are all that is left within the classes.
    within /= max(np.trace(within), 1e-2)
    shrinkage = np.clip(_SHRINKAGE_ROWS / (labelled + 1), *_SHRINKAGE)
    root = linalg.cholesky(within + np.float32(shrinkage) * np.eye(len(within), dtype=np.float32))
    directions = _unit(linalg.solve_triangular(root, means, trans="T").T)  # once whitened
    if refine:
        whitened = linalg.solve_triangular(root, examples.features.T, trans="T").T
        directions = _refined(directions, replace(examples, features=_unit(whitened)))
    weights = np.ascontiguousarray(linalg.solve_triangular(root, directions.T), np.float32)
    return Linear(weights, np.zeros_like(sizes))


def _refined(directions: Floats, examples: Examples) -> Floats:
    """The directions after a few steps of softmax regression on cosines, with classes balanced."""
    points, targets = examples.features, examples.targets
    sizes = examples.weights @ targets
    weights = (examples.weights / np.maximum(targets @ sizes, 1e-6)).astype(np.float32)[:, None]
    for _ in range(30):
        errors = targets - softmax(_COSINE_SCALE * points @ directions.T, axis=1)
        directions = _unit(directions + 0.15 * (errors * weights).T @ points) * (sizes > 0)[:, None]
    return directions


def fit_ridge(examples: Examples) -> Linear:
    """Ridge regression on each label, for vectors with any number of labels."""
    sums, sizes, scatter = _moments(examples)
    weights = linalg.cho_solve(linalg.cho_factor(scatter + np.eye(len(scatter))), sums)
    return Linear(np.ascontiguousarray(weights, np.float32), np.zeros_like(sizes))


def fit_svm(examples: Examples) -> Linear:
    """A linear SVM in which every class weighs the same, for n-grams."""
    targets, weights = examples.targets, examples.weights
    sizes = np.maximum(weights @ targets, 1)
    costs = 0.3 * np.stack([np.ones_like(sizes), sizes.mean() / sizes])
    return Linear(
        *solve(examples.features, targets, costs, logistic=False, seed=0, row_weights=weights)
    )


def standardised(head: Linear, features: Matrix) -> Linear:
    """The head, changed so that on these rows each class's mean score is 0, and the spread is 1."""
    scores = head.scores([features])
    means = scores.mean(axis=0)
    spread = max((scores - means).std(), 1e-6)
    return Linear(head.weights / spread, (head.intercepts - means) / spread)


def self_train(
    learn: Learner,
    examples: Examples,
    pool: Matrix,
    shares: Floats,
    *,
    rounds: int,
    pool_weight: float,
    graph: Matrix | None = None,
) -> Linear:
    """A head that has also learned from the unlabelled `pool`, with labels of its own making.

    Each round labels the pool and fits again. The labels are pulled towards the classes' expected
    `shares`, and with a `graph` towards those of each row's neighbours. `pool_weight` is the
    weight of a pool row whose label is certain.
    """
    head = standardised(learn(examples), pool)
    first = head.scores([pool])
    for _ in range(rounds):
        scores = _FIRST_SCORES_KEPT * first + (1 - _FIRST_SCORES_KEPT) * head.scores([pool])
        probabilities = _balanced(_SHARPNESS * scores, shares)
        if graph is not None:
            probabilities = _balanced(3 * np.log(_spread(probabilities, graph) + 1e-9), shares)
        labels = np.eye(len(shares), dtype=bool)[probabilities.argmax(axis=1)]
        guessed = Examples(pool, labels, pool_weight * probabilities.max(axis=1))
        head = standardised(learn(examples + guessed), pool)
    return head


def neighbour_graph(vectors: Floats) -> Matrix:
    """A sparse matrix that averages over each row's nearest neighbours, by cosine."""
    rows, width = vectors.shape
    kept = [max(width - _GRAPH_DIMENSIONS, 0), width - 1]
    variances, axes = linalg.eigh(vectors.T @ vectors, subset_by_index=kept)
    points = _unit(vectors @ axes / np.maximum(variances, 1e-3) ** 0.25)  # half-way to whitened
    count = min(_NEIGHBOURS + 1, rows)  # a row is its own nearest neighbour
    nearest = [
        np.argpartition(-chunk @ points.T, count - 1, axis=1)[:, :count].copy()
        for chunk in np.array_split(points, rows // 1_000 + 1)
    ]
    bounds = count * np.arange(rows + 1)
    edges = np.ones(rows * count, np.float32), np.concatenate(nearest).ravel(), bounds
    graph = sparse.csr_array(edges, shape=(rows, rows))
    graph = graph + graph.T
    return sparse.diags_array(1 / graph.sum(axis=1)) @ graph


def _spread(probabilities: Floats, graph: Matrix) -> Floats:
    """Label spreading (Zhou et al., 2004)."""
    spread = probabilities
    for _ in range(8):
        spread = _SPREADING * (graph @ spread) + (1 - _SPREADING) * probabilities
    return spread


def _balanced(logits: Floats, shares: Floats) -> Floats:
    """Probabilities whose means are moved towards `shares`, by unbalanced Sinkhorn iterations."""
    probabilities, factors = softmax(logits, axis=1) + 1e-12, np.ones(len(shares), np.float32)
    for _ in range(10):
        means = probabilities.T @ (1 / (probabilities @ factors)) / len(logits)
        factors = ((shares / means) ** _BALANCING).astype(np.float32)
    probabilities *= factors
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


def _moments(examples: Examples) -> tuple[Floats, Floats, Floats]:
    """Each class's weighted sum of vectors and its size, and the scatter matrix of all the rows."""
    roots = np.sqrt(examples.weights, dtype=np.float32)[:, None]
    vectors, targets = examples.features * roots, examples.targets * roots
    return vectors.T @ targets, (targets * roots).sum(axis=0), vectors.T @ vectors


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def _dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)

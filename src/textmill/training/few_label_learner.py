"""Fits the linear heads that the few-label model is a weighted sum of."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textmill.arrays import Array, Floats, Matrix, Rows
from textmill.data.dataset import Dataset
from textmill.data.split import Fold
from textmill.models.linear import Linear
from textmill.training import few_shot
from textmill.training.few_label_features import SharedFeatures
from textmill.training.scarcity import FEWEST_UNLABELLED_ROWS

# Labels are spread to neighbouring rows only with this many classes. Neighbours share a topic,
# which says little about their class if the classes are few and broad.
_GRAPH_CLASSES = 10
_POOL_ROWS_A_CLASS = 20  # all unlabelled rows together weigh at most this many rows a class
# Added to the standardised score of a class that has a name but no row: in the supervised head, and
# in the self-trained one. A name is further from its class's texts than they are from each other.
_NAME_ONLY_BONUSES = (1.0, 0.5)
_UNKNOWN_CLASS_PENALTY = -3.0  # added for a class with no row, whose name is not words


@dataclass(frozen=True)
class FewShotLearner:
    """Fits the heads of the blend on any subset of the labelled rows."""

    data: Dataset
    features: SharedFeatures
    is_named: Array
    self_trains: bool
    graph: Matrix | None

    @classmethod
    def of(cls, data: Dataset, features: SharedFeatures, is_named: Array) -> "FewShotLearner":
        fewest = max(FEWEST_UNLABELLED_ROWS, 2 * len(is_named))
        self_trains = features.unlabelled.shape[0] >= fewest and not data.multilabel
        spreads = self_trains and features.are_vectors and len(is_named) >= _GRAPH_CLASSES
        graph = few_shot.neighbour_graph(features.unlabelled) if spreads else None
        return cls(data, features, is_named, self_trains, graph)

    def heads(self, rows: Rows) -> list[Linear]:
        """The supervised head, any self-trained one, and one that gives the classes' log shares."""
        data, features = self.data, self.features
        labelled = few_shot.Examples(
            features.labelled[rows], data.targets[rows], data.rows.weights[rows]
        )
        examples = few_shot.with_names(labelled, features.names)
        has_rows, shares = labelled.targets.any(axis=0), self._shares(rows)
        learn: few_shot.Learner
        if features.are_vectors and not data.multilabel:
            learn = partial(few_shot.fit_lda, labelled=len(rows))
            head = few_shot.fit_lda(examples, len(rows), refine=True)
        else:
            learn = few_shot.fit_ridge if features.are_vectors else few_shot.fit_svm
            head = learn(examples)
        heads = [few_shot.standardised(head, features.typical)]
        if self.self_trains:
            pool, worth = features.unlabelled, _POOL_ROWS_A_CLASS * len(shares)
            head = few_shot.self_train(
                learn,
                examples,
                pool,
                np.where(has_rows | self.is_named, shares, 1e-6),
                rounds=4 if features.are_vectors else 1,
                pool_weight=min(0.3, worth / pool.shape[0]) if features.are_vectors else 0.3,
                graph=self.graph,
            )
            heads.append(head)
        for index, bonus in enumerate(_NAME_ONLY_BONUSES[: len(heads)]):
            # The fewer classes have rows, the less of a handicap it is to have none.
            shifts = np.where(self.is_named, bonus * has_rows.mean(), _UNKNOWN_CLASS_PENALTY)
            intercepts = heads[index].intercepts + shifts * ~has_rows
            heads[index] = replace(heads[index], intercepts=intercepts)
        constants = [np.log(shares / (1 - shares)), -np.ones_like(shares)]
        constants = constants if data.multilabel else [np.log(shares * len(shares))]
        zeros = np.zeros(heads[0].weights.shape, np.float32)
        return heads + [Linear(zeros, each) for each in constants]

    def validate(self, fold: Fold) -> Floats:
        """Each head's scores for the fold's validation rows, as heads x rows x classes."""
        features = self.features.labelled[fold.validation]
        return np.array([head.scores([features]) for head in self.heads(fold.train)])

    def expected_weights(self) -> Floats:
        """The prior weight of each of the `heads`. It grows with the log of the class count."""
        slope = (0.45 if self.features.are_vectors else 0.2) * np.log(max(len(self.is_named), 3))
        if self.data.multilabel:  # its last head is a constant, which keeps the shares as they are
            return np.array([slope, 1, slope**2 / 2])
        if self.self_trains:
            # Self-training is overconfident, and matters less as the labels grow.
            guessed = 1 / (1 + len(self.data) / (_POOL_ROWS_A_CLASS * len(self.is_named)))
            return np.array([(1 - guessed) * slope, 0.8 * guessed * slope, 0.5])
        return np.array([slope, 0.5])

    def _shares(self, rows: Rows) -> Floats:
        """Each class's share of these rows, smoothed. Selected rows say nothing about shares."""
        targets = self.data.targets[rows[~self.data.rows.selected[rows]]]
        sizes = targets.sum(axis=0)
        if self.data.multilabel:
            return np.asarray((sizes + 2) / (len(targets) + max(len(sizes), 6)))
        sizes = sizes + max(5, sizes.mean() / 4)
        return np.asarray(sizes / sizes.sum())

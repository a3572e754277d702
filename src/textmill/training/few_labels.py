"""The stage that learns from class names and unlabelled rows, as well as from a few labels.

It fits one linear head on the labelled rows and the names, and another that self-trains on the
unlabelled rows too. Cross-validation then weighs those two, the classes' shares, and the best model
of the search. Each weight has a prior, which is all there is to go by when no row can validate.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textmill.arrays import Array, Floats, Matrix, Rows
from textmill.data.dataset import Dataset
from textmill.data.split import Fold
from textmill.errors import InputError
from textmill.models.base import Scorer
from textmill.models.calibration import fit_with_prior
from textmill.models.linear import Linear
from textmill.models.pipeline import Blend, Pipeline
from textmill.training import few_shot
from textmill.training.blending import log_losses
from textmill.training.few_label_features import SharedFeatures, shared_features
from textmill.training.folds import with_unseen_classes
from textmill.training.records import ValidatedModel
from textmill.training.scarcity import FEW_ROWS, MANY_ROWS, known_by_name_only
from textmill.training.state import SearchState
from textmill.training.workers import local_workers, map_in_order

_FEW_TRIALS = 8  # on few rows, the best of more trials is only the luckiest
_MOST_FOLDS = 20
_GRAPH_CLASSES = 10  # neighbours share a topic, which helps only where classes are as narrow
_POOL_ROWS_A_CLASS = 20  # unlabelled rows count for about this many labelled ones, at most
# Added to the standardised score of a class that has no row, without and with self-training. A name
# is further from its class's texts than they are from each other.
_NAME_ONLY_BONUSES, _UNKNOWN_CLASS_PENALTY = (1.0, 0.5), -3.0
_FEWEST_ROWS_TO_BLEND = 100  # with fewer, the search's model earns its weight by luck
_LEAST_SHARE = 0.1  # the search's model is not worth running for less of the blend


def limit_trials(state: SearchState) -> None:
    """Keep the searches to their first, fixed trials, unless the job asks for more."""
    if not (state.job.trials or state.job.search) and len(state.split.train) <= MANY_ROWS:
        state.budget.trials_left = _FEW_TRIALS


def learn_from_few_labels(state: SearchState) -> None:
    """Add a calibrated model that knows the class names, and has learned from unlabelled rows."""
    data = state.split.train
    names = [few_shot.class_text(name, data.descriptions.get(name, "")) for name in data.classes]
    is_named = np.array([bool(name) for name in names])
    _check_known(state, is_named | data.targets.any(axis=0))
    features = shared_features(state, names)
    state.listener.on_status("Learning from class names and unlabelled rows")
    learner = _Learner.of(data, features, is_named)
    folds = _folds(state, is_quick=features.are_vectors and not _self_trains(data, features))
    with local_workers() as workers:
        subsets = [np.arange(len(data)), *(fold.train for fold in folds)]
        heads, *fold_heads = map_in_order(workers, learner.heads, subsets)

    rows = np.concatenate([np.empty(0, int), *(fold.validation for fold in folds)])
    scores = [np.empty((len(heads), 0, len(names)))]
    for fold, fitted in zip(folds, fold_heads, strict=True):
        scores.append(np.array([h.scores([features.labelled[fold.validation]]) for h in fitted]))
    blend = _Blend(heads, learner.expected_weights(), rows, np.concatenate(scores, axis=1))
    state.few_label_model = blend.fit(state, features)
    state.models.append(state.few_label_model)


def _folds(state: SearchState, is_quick: bool) -> list[Fold]:
    """The folds to validate on. Unlike the search's, they keep rows whose class a fold lacks."""
    folding, rows = state.split.folding, len(state.split.train)
    if rows > MANY_ROWS:
        return state.workspace.folds
    # With a few rows in each class, a model that lacks a fifth of them is noticeably worse.
    if is_quick and rows <= FEW_ROWS and not folding.by_time:
        folding = replace(folding, count=_MOST_FOLDS // folding.count * folding.count)
    return folding.folds()


def _check_known(state: SearchState, is_known: Array) -> None:
    """Refuse, or warn of, classes that have no row and no words."""
    data = state.split.train
    unknown = [label for label, known in zip(data.classes, is_known, strict=True) if not known]
    advice = (
        "Label some rows, or describe each class in a --classes file, as `name: what it means`."
    )
    problem = f"No row has the classes {unknown[:10]}, and their names are not words"
    if is_known.sum() < 2 - data.multilabel:
        raise InputError(f"{problem}. {advice}")
    if unknown:
        state.note(f"{problem}, so they will never be predicted. {advice}")


@dataclass(frozen=True)
class _Learner:
    """Fits the heads of the blend on any subset of the labelled rows."""

    data: Dataset
    features: SharedFeatures
    is_named: Array
    graph: Matrix | None

    @classmethod
    def of(cls, data: Dataset, features: SharedFeatures, is_named: Array) -> "_Learner":
        spreads = features.are_vectors and len(is_named) >= _GRAPH_CLASSES
        spreads = spreads and _self_trains(data, features)
        graph = few_shot.neighbour_graph(features.unlabelled) if spreads else None
        return cls(data, features, is_named, graph)

    def heads(self, rows: Rows) -> list[Linear]:
        """The supervised head, any self-trained one, and one that gives the classes' log shares."""
        data, features = self.data, self.features
        labelled = few_shot.Examples(
            features.labelled[rows], data.targets[rows], data.rows.weights[rows]
        )
        examples = few_shot.with_names(labelled, features.names)
        has_rows, shares = labelled.targets.any(axis=0), self._shares(rows)
        learn: few_shot.Learner = few_shot.fit_svm
        if features.are_vectors:
            lda = partial(few_shot.fit_lda, labelled=len(rows))
            learn = few_shot.fit_ridge if data.multilabel else lda
        heads = [few_shot.standardised(learn(examples), features.typical)]
        if _self_trains(data, features):
            pool, worth = features.unlabelled, _POOL_ROWS_A_CLASS * len(shares)
            head = few_shot.self_train(
                learn,
                examples,
                pool,
                np.where(has_rows | self.is_named, shares, 1e-6),
                rounds=4 if features.are_vectors else 2,
                pool_weight=min(0.3, worth / pool.shape[0]) if features.are_vectors else 1,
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
        return heads + [Linear(np.zeros_like(heads[0].weights), each) for each in constants]

    def expected_weights(self) -> Floats:
        """The usual weight of each of the `heads`. The more classes, the more a top score means."""
        slope = (0.45 if self.features.are_vectors else 0.2) * np.log(max(len(self.is_named), 3))
        if self.data.multilabel:  # its last head is a constant, which keeps the shares as they are
            return np.array([slope, 1, slope**2 / 2])
        if _self_trains(self.data, self.features):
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


def _self_trains(data: Dataset, features: SharedFeatures) -> bool:
    return bool(features.unlabelled.shape[0]) and not data.multilabel


@dataclass(frozen=True)
class _Blend:
    """Heads that were fitted on every row, with what their folds scored."""

    heads: list[Linear]
    expected: Floats  # the prior's weight for each
    rows: Rows
    scores: Floats  # heads x rows x classes

    def fit(self, state: SearchState, features: SharedFeatures) -> ValidatedModel:
        """The blend of the heads and, if it adds enough, the best model of the search."""
        may_help = len(self.rows) >= _FEWEST_ROWS_TO_BLEND or state.split.train.inputs.features
        if state.models and state.job.blend and may_help:
            best = state.models[int(np.argmin(log_losses(state.models, state.workspace)))]
            model = self._with(with_unseen_classes(best, state.split), state, features)
            if model and state.is_fast_enough(model.scorer.scores):
                return model
        return self._weighted(self.scores, self.expected, state, features)[0]

    def _with(
        self, other: ValidatedModel, state: SearchState, features: SharedFeatures
    ) -> ValidatedModel | None:
        data, common = state.split.train, np.isin(self.rows, other.rows)
        blend = replace(self, rows=self.rows[common], scores=self.scores[:, common])
        theirs = other.scores_on(blend.rows)
        # That model votes against every class that has no row. Let it abstain instead, with the
        # score that it gives a class when it is in doubt.
        doubt = 0 if data.multilabel else np.quantile(theirs.max(axis=1), 0.05)
        shifts = (doubt - theirs.mean(axis=0)) * np.isin(data.classes, known_by_name_only(data))
        spread = (theirs - theirs.mean(axis=0)).std() + 1e-9
        scores = np.concatenate([blend.scores, [(theirs + shifts) / spread]])
        model, weights = blend._weighted(scores, np.r_[self.expected, 0], state, features)
        if weights[-1] <= _LEAST_SHARE * (weights[0] + _self_trains(data, features) * weights[1]):
            return None
        ours = model.scorer
        assert isinstance(ours, Pipeline) and isinstance(ours.head, Linear)
        weight = float(weights[-1] / spread)
        head = replace(ours.head, intercepts=np.float32(ours.head.intercepts + weight * shifts))
        scorer: Scorer = Blend([replace(ours, head=head), other.scorer], [1.0, weight])
        description = f"{model.description}, blended with the {other.name} model"
        return replace(model, description=description, scorer=scorer)

    def _weighted(
        self, scores: Floats, expected: Floats, state: SearchState, features: SharedFeatures
    ) -> tuple[ValidatedModel, Floats]:
        """The model that sums the heads with the likeliest weights, and those weights."""
        data = state.split.train
        targets = data.targets[self.rows]
        weights, intercepts = fit_with_prior(scores, targets, data.multilabel, expected)
        ours = weights[: len(self.heads)]
        head = Linear(
            np.float32(np.tensordot(ours, [each.weights for each in self.heads], 1)),
            np.float32(ours @ [each.intercepts for each in self.heads] + intercepts),
        )
        unlabelled = features.unlabelled.shape[0] * bool(_self_trains(data, features) and ours[1])
        model = ValidatedModel(
            "few-shot",
            _describe(features, unlabelled),
            {"model": "few_shot", "unlabelled_rows": unlabelled},
            Pipeline(state.workspace.chains[()], features.blocks, head),
            self.rows,
            np.tensordot(weights, scores, 1) + intercepts,
        )
        return model, weights


def _describe(features: SharedFeatures, unlabelled: int) -> str:
    inputs = "n-grams"
    if features.are_vectors:
        inputs = "two encoders" if len(features.blocks) > 1 else "an encoder"
    also = f" and {unlabelled:,} unlabelled rows" if unlabelled else ""
    return f"a linear model on {inputs} that also learned from the class names{also}"

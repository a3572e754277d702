"""The stage that learns from class names and unlabelled rows, as well as from a few labels.

It fits one linear head on the labelled rows and the names, and another that self-trains on the
unlabelled rows too. Cross-validation then weighs those two, the classes' shares, and the best model
of the search. Each weight has a prior, which is used as it is if there is no row to validate on.
"""

from dataclasses import dataclass, replace

import numpy as np

from textmill.arrays import Array, Floats, Rows
from textmill.data.dataset import Dataset
from textmill.data.split import Fold
from textmill.errors import InputError
from textmill.models.calibration import fit_with_prior
from textmill.models.linear import Linear
from textmill.models.pipeline import Blend, Pipeline
from textmill.training import few_shot
from textmill.training.blending import log_losses
from textmill.training.few_label_features import shared_features
from textmill.training.few_label_learner import FewShotLearner
from textmill.training.folds import with_unseen_classes
from textmill.training.records import ValidatedModel
from textmill.training.scarcity import FEW_ROWS, MANY_ROWS, known_by_name_only
from textmill.training.state import SearchState
from textmill.training.workers import local_workers, map_in_order

_FEW_TRIALS = 8  # on few rows, the best of more trials is only the luckiest
_MOST_FOLDS = 20
_FEWEST_ROWS_TO_BLEND = 100  # with fewer, the search's model could gain weight by luck
# A class with no row may be predicted this often, relative to the size of an average class.
_NAME_ONLY_SHARE = 0.2
_LEAST_SHARE = 0.1  # the search's model is dropped if its weight is this small beside the heads'


@dataclass(frozen=True)
class _ValidatedHeads:
    """The heads that were fitted on every row, with their out-of-fold scores."""

    learner: FewShotLearner
    heads: list[Linear]
    rows: Rows
    scores: Floats  # heads x rows x classes

    def summed(
        self, weights: Floats, intercepts: Floats, state: SearchState, others: Floats | float = 0
    ) -> ValidatedModel:
        """The weighted sum of the heads as one model. Its scores include those of any `others`."""
        features, heads = self.learner.features, self.heads
        scores = np.tensordot(weights, self.scores, 1) + others
        intercepts = intercepts + _name_only_shifts(scores + intercepts, self.learner.data)
        pairs = list(zip(weights.tolist(), heads, strict=True))
        head = Linear(
            np.asarray(sum(w * each.weights for w, each in pairs), np.float32),
            np.asarray(sum(w * each.intercepts for w, each in pairs) + intercepts, np.float32),
        )
        unlabelled = features.unlabelled.shape[0] if self.learner.self_trains and weights[1] else 0
        encoders = "two encoders" if len(features.blocks) > 1 else "an encoder"
        return ValidatedModel(
            "few-shot",
            f"a linear model on {encoders if features.are_vectors else 'n-grams'} that also knows "
            + "the class names"
            + (f" and {unlabelled:,} unlabelled texts" if unlabelled else ""),
            {"model": "few_shot", "unlabelled_rows": unlabelled},
            Pipeline(state.workspace.chains[()], features.blocks, head),
            self.rows,
            scores + intercepts,
        )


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
    learner = FewShotLearner.of(data, features, is_named)
    folds = _folds(state, is_quick=features.are_vectors and not learner.self_trains)
    with local_workers() as workers:
        fitting = workers.submit(learner.heads, np.arange(len(data)))
        scores = list(map_in_order(workers, learner.validate, folds))
        heads = fitting.result()
    rows = np.concatenate([np.empty(0, int), *(fold.validation for fold in folds)])
    scores.append(np.empty((len(heads), 0, len(names))))  # there may be no fold
    validated = _ValidatedHeads(learner, heads, rows, np.concatenate(scores, axis=1))
    model = _with_searched_model(validated, state) or _alone(validated, state)
    state.few_label_model = model
    state.models.append(model)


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


def _name_only_shifts(logits: Floats, data: Dataset) -> Floats:
    """What to add to the logits of the classes that have no row, so that they can be predicted.

    No validation row has such a class, so calibration would learn never to predict it. Its logit is
    raised until it wins a small share of those rows. Texts that really are of the class score
    higher than most of those rows, so it wins them more often.
    """
    is_name_only = np.isin(data.classes, known_by_name_only(data))
    if len(logits) < _FEWEST_ROWS_TO_BLEND or not is_name_only.any():
        return np.zeros(len(data.classes))
    to_beat = 0 if data.multilabel else logits[:, ~is_name_only].max(axis=1, keepdims=True)
    share = _NAME_ONLY_SHARE / max(len(data.classes), 10)
    return np.asarray(max(np.quantile(to_beat - logits[:, is_name_only], share), 0) * is_name_only)


def _alone(validated: _ValidatedHeads, state: SearchState) -> ValidatedModel:
    """The sum of the heads, with the likeliest weights."""
    learner, scores = validated.learner, validated.scores
    targets, multilabel = learner.data.targets[validated.rows], learner.data.multilabel
    weights, intercepts = fit_with_prior(scores, targets, multilabel, learner.expected_weights())
    return validated.summed(weights, intercepts, state)


def _with_searched_model(validated: _ValidatedHeads, state: SearchState) -> ValidatedModel | None:
    """The heads blended with the search's best model, or None if that adds too little."""
    learner, data = validated.learner, state.split.train
    may_help = len(validated.rows) >= _FEWEST_ROWS_TO_BLEND or data.inputs.features
    if not (state.models and state.job.blend and may_help):
        return None
    best = state.models[int(np.argmin(log_losses(state.models, state.workspace)))]
    other = with_unseen_classes(best, state.split)
    common = np.isin(validated.rows, other.rows)
    validated = replace(validated, rows=validated.rows[common], scores=validated.scores[:, common])
    theirs = other.scores_on(validated.rows)
    spread = (theirs - theirs.mean(axis=0)).std() + 1e-9
    weights, intercepts = fit_with_prior(
        np.concatenate([validated.scores, [theirs / spread]]),
        data.targets[validated.rows],
        data.multilabel,
        np.r_[learner.expected_weights(), 0],
    )
    if weights[-1] <= _LEAST_SHARE * weights[: 1 + learner.self_trains].sum():
        return None
    weight = float(weights[-1] / spread)
    ours = validated.summed(weights[:-1], intercepts, state, weight * theirs)
    blend = replace(
        ours,
        description=f"{ours.description}, blended with the {other.name} model",
        scorer=Blend([ours.scorer, other.scorer], [1.0, weight]),
    )
    return blend if state.is_fast_enough(blend.scorer.scores, times=1.2) else None

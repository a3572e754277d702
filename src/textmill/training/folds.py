"""The folds on which a search validates. More rows cost time, and past a point add little."""

from dataclasses import replace

import numpy as np

from textmill.arrays import Indicators
from textmill.config.job import Job
from textmill.data.split import Fold, Split
from textmill.training.records import ValidatedModel
from textmill.training.scarcity import FEW_ROWS

_ENOUGH_VALIDATION_ROWS = 20_000
_SEARCH_CHARACTERS_A_SECOND = 400_000  # of budget: past this, trials learn from a sample
_MOST_SEARCH_CHARACTERS = 40_000_000
_NETWORK_VALIDATION_ROWS = 3_000


def search_folds(split: Split, job: Job) -> list[Fold]:
    """The split's folds; for large data, fewer of them and a sample of their rows."""
    data, folds = split.train, split.folding.folds()
    if not data.multilabel:
        folds = _usable([_without_unseen_classes(fold, data.targets) for fold in folds]) or folds
    if len(data) <= FEW_ROWS:  # none may be held out, so each must be validated on
        return folds
    characters = sum(map(len, data.batch.texts))
    affordable = min(_MOST_SEARCH_CHARACTERS, _SEARCH_CHARACTERS_A_SECOND * max(job.seconds, 10))
    if characters > affordable:
        random = np.random.default_rng(job.seed)
        sampled = random.random(len(data)) < affordable / characters
        smaller = [Fold(train[sampled[train]], rest[sampled[rest]]) for train, rest in folds]
        folds = _usable(smaller) or folds
    if data.inputs.features:  # the trees learn from out-of-fold rows, so keep every fold
        return folds
    validated = np.cumsum([len(fold.validation) for fold in folds])
    return folds[: np.searchsorted(validated, _ENOUGH_VALIDATION_ROWS) + 1]


def network_fold(split: Split, fold: Fold) -> Fold:
    """`fold` with fewer validation rows. A network is not refitted, so it never learns those."""
    rows = len(split.train)
    wanted = min(_NETWORK_VALIDATION_ROWS, max(rows // 10, 300))
    places = np.sort(split.folding.places[fold.validation])
    if wanted >= len(places):
        return fold
    train, validation = split.folding.fold(places[0], np.nextafter(places[wanted], 1))
    return Fold(train, np.intersect1d(validation, fold.validation))


def with_unseen_classes(model: ValidatedModel, split: Split) -> ValidatedModel:
    """The model with scores for the rows that were left out because their fold lacked their class.

    A fold's model would have got each of them wrong. So each gets the final model's scores, with
    the classes that its fold lacked put last.
    """
    data, rows, scores = split.train, [model.rows], [model.scores]
    for fold in split.folding.folds():
        kept = np.union1d(_without_unseen_classes(fold, data.targets).validation, model.rows)
        if len(left_out := np.setdiff1d(fold.validation, kept)):
            found, is_seen = model.scorer.scores(data.batch[left_out]), data.targets[fold.train]
            rows.append(left_out)
            scores.append(np.where(is_seen.any(axis=0), found, found.min(axis=1, keepdims=True)))
    added, stages = sum(map(len, rows[1:])), model.answered_by
    return replace(
        model,
        rows=np.concatenate(rows),
        scores=np.concatenate(scores),
        answered_by=None if stages is None else np.r_[stages, np.full(added, stages.max())],
    )


def _without_unseen_classes(fold: Fold, targets: Indicators) -> Fold:
    """The fold without the validation rows of any class that its training rows lack.

    Calibration would correct for those errors, and the final model, which knows the class, would
    then choose it far too often.
    """
    unseen = ~targets[fold.train].any(axis=0)
    return Fold(fold.train, fold.validation[~targets[fold.validation][:, unseen].any(axis=1)])


def _usable(folds: list[Fold]) -> list[Fold]:
    return [fold for fold in folds if len(fold.train) and len(fold.validation)]

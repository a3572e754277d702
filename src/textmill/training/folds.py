"""The folds on which a search validates. More rows cost time, and past a point add little."""

import numpy as np

from textmill.arrays import Indicators
from textmill.config.job import Job
from textmill.data.split import Fold, Split

_ENOUGH_VALIDATION_ROWS = 20_000
_SEARCH_CHARACTERS_A_SECOND = 400_000  # of budget: past this, trials learn from a sample
_MOST_SEARCH_CHARACTERS = 40_000_000
_NETWORK_VALIDATION_ROWS = 3_000


def search_folds(split: Split, job: Job) -> list[Fold]:
    """The split's folds; for large data, fewer of them and a sample of their rows."""
    folds = split.folding.folds()
    folds = _usable([_without_unseen_classes(fold, split.train.targets) for fold in folds]) or folds
    characters = sum(map(len, split.train.batch.texts))
    affordable = min(_MOST_SEARCH_CHARACTERS, _SEARCH_CHARACTERS_A_SECOND * max(job.seconds, 10))
    if characters > affordable:
        random = np.random.default_rng(job.seed)
        sampled = random.random(len(split.train)) < affordable / characters
        smaller = [Fold(train[sampled[train]], rest[sampled[rest]]) for train, rest in folds]
        folds = _usable(smaller) or folds
    if split.train.inputs.features:  # the trees learn from out-of-fold rows, so keep every fold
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


def _without_unseen_classes(fold: Fold, targets: Indicators) -> Fold:
    """The fold without the validation rows of any class that its training rows lack.

    Calibration would correct for those errors, and the final model, which knows the class, would
    then choose it far too often.
    """
    unseen = ~targets[fold.train].any(axis=0)
    return Fold(fold.train, fold.validation[~targets[fold.validation][:, unseen].any(axis=1)])


def _usable(folds: list[Fold]) -> list[Fold]:
    return [fold for fold in folds if len(fold.train) and len(fold.validation)]

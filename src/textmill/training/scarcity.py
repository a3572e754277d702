"""Decides whether labels are so few that a job should also use class names and unlabelled rows."""

from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.data.split import Split
from textmill.training.few_shot import class_text

FEWEST_VALIDATION_ROWS = 20  # fewer can neither compare trials nor set a threshold
FEWEST_UNLABELLED_ROWS = 50
FEW_ROWS = 1_000
MANY_ROWS = 5_000  # with more labelled rows, unlabelled ones add little
_FEW_ROWS_A_CLASS = 20
_MANY_CLASSES = 10


def has_few_labels(job: Job, split: Split) -> bool:
    """Whether to learn from class names and unlabelled rows too.

    A job that names its models gets only those, unless they could not learn every class.
    """
    data = split.train
    if not split.folding.folds() or known_by_name_only(data):
        return True
    if job.variants or not job.blend:
        return False
    if has_enough_unlabelled(data):
        return True
    if job.search or len(data) >= max(FEW_ROWS, _FEW_ROWS_A_CLASS * len(data.classes)):
        return False
    # With n-grams alone, names help only if there are many classes with few rows each.
    is_thin = max(_MANY_CLASSES, len(data) / _FEW_ROWS_A_CLASS) <= len(data.classes)
    return job.preset != "fast" or is_thin or any(data.descriptions.values())


def has_enough_unlabelled(data: Dataset) -> bool:
    """Whether the unlabelled rows could add anything to the labelled ones."""
    fewest = max(FEWEST_UNLABELLED_ROWS, len(data) / 2)
    return len(data) <= MANY_ROWS and len(data.unlabelled) >= fewest


def known_by_name_only(data: Dataset) -> list[str]:
    """The classes that the user listed, with words that mean something, and that no row has."""
    listed = (label for label in data.empty_classes if label in data.descriptions)
    return [label for label in listed if class_text(label, data.descriptions[label])]


def can_search(split: Split) -> bool:
    """Whether there are enough sampled rows, of enough classes, to compare trials on."""
    validated = sum(len(fold.validation) for fold in split.folding.folds())
    classes = split.train.targets.any(axis=0).sum()
    return bool(validated >= FEWEST_VALIDATION_ROWS and classes >= 2)


def can_fine_tune(split: Split) -> bool:
    """Whether a network could spare rows to validate on, and would know every class."""
    data = split.train
    return bool((~data.rows.selected).sum() >= FEW_ROWS) and not known_by_name_only(data)

"""The two sides of a comparison: the model that was just trained, and a champion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textmill.data.lineage import Lineage
from textmill.models.model import Model
from textmill.promotion.answers import ScoredRows, StoredAnswers, sample_to_compare

FEWEST_COMPARED_ROWS = 50


@dataclass(frozen=True)
class Challenger:
    """The model that was just trained."""

    model: Model
    lineage: Lineage
    held_out: ScoredRows  # the test files' rows, if the job has any
    out_of_fold: ScoredRows

    @property
    def scored(self) -> ScoredRows:
        """The rows behind its score: the held-out ones or, if there are none, those out of fold."""
        return self.held_out if len(self.held_out) else self.out_of_fold

    @cached_property
    def unlearned(self) -> ScoredRows:
        """The held-out rows, less any that a test file shares with the training data."""
        learned = np.isin(self.held_out.data.keys, self.lineage.learned_keys)
        return self.held_out[np.flatnonzero(~learned)]

    @cached_property
    def sample(self) -> list[ScoredRows]:
        """The held-out and the out-of-fold rows on which it is compared with a champion."""
        return sample_to_compare(self.unlearned, self.out_of_fold)


@dataclass(frozen=True)
class Champion:
    """The version in use, or one that was."""

    version: int
    lineage: Lineage
    answers: StoredAnswers | None
    model: Model | None  # None for a former champion, of which only `answers` are used
    score: float | None  # as recorded when it was trained
    floors: str | None  # the job's floors at that time, if they were recorded
    withholding: str  # the options that made it withhold answers, if any

    @property
    def is_provisional(self) -> bool:
        """Whether it had too few sampled rows for another model to be compared with it on those."""
        return self.answers is not None and len(self.answers.row_keys) < FEWEST_COMPARED_ROWS

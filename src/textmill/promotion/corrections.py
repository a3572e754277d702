"""Judges a challenger that has learned from corrections, which the known rows do not treat fairly.

A correction is a text that the known rows led the champion to get wrong. When cross-validation
leaves those rows out, the correction misleads the challenger about exactly them. So a better model
can score a few points lower there. Only rows that the champion never learned are free of this.
"""

from dataclasses import dataclass

import numpy as np

from textmill.promotion.models import FEWEST_COMPARED_ROWS, Challenger, Champion
from textmill.promotion.pairing import PairedAnswers
from textmill.promotion.verdict import Gain

# The loss on the known rows that is put down to this bias: so much for each correction per known
# row, up to a limit. The limit is doubled if enough unseen rows are there to catch a real loss.
_BIAS_PER_CORRECTION, _MOST_BIAS = 0.15, 0.015
# More is allowed if the unseen rows show a gain: this share of that gain, up to a total.
_EARNED_SHARE, _MOST_ALLOWED = 0.5, 0.045


@dataclass(frozen=True)
class Corrections:
    """The selected rows that the challenger has learned since the champion, and what they did."""

    rows: int
    unseen_gain: Gain | None  # on the sampled rows that the champion never learned

    def loss_allowed(self, known: Gain) -> float:
        """How much lower the challenger may score on the known rows, beyond the usual allowance."""
        unseen = self.gain
        allowed = min(
            _BIAS_PER_CORRECTION * self.rows / known.rows, _MOST_BIAS * (2 if unseen else 1)
        )
        if unseen and unseen.gain > unseen.standard_error:
            allowed += _EARNED_SHARE * unseen.gain
        return min(allowed, _MOST_ALLOWED)

    @property
    def is_clear_gain(self) -> bool:
        return bool(self.gain and self.gain.low > 0)

    @property
    def gain(self) -> Gain | None:
        """`unseen_gain`, if it rests on enough rows to count in the challenger's favour."""
        gain = self.unseen_gain
        return gain if gain and gain.rows >= FEWEST_COMPARED_ROWS else None


def count_corrections(
    challenger: Challenger, champion: Champion, pair: PairedAnswers
) -> int | None:
    """The number of new selected rows, or None if selected rows play no part in this comparison."""
    selected = challenger.lineage.selected_keys
    new = len(np.setdiff1d(selected, champion.lineage.keys))
    return new if new or (len(selected) and (pair.stored & ~pair.known).any()) else None

"""Allows for a bias against a challenger that has learned from corrections.

"Known" rows are those that were in the champion's data. The champion often gets a text wrong
because it resembles known rows of another class. When cross-validation leaves those rows out, the
challenger still learns the correction, and so gets them wrong. A better model can thus score a few
points lower on the known rows. "Unseen" rows, which the champion never learned, have no such bias.
"""

from dataclasses import dataclass

import numpy as np

from textmill.promotion.models import FEWEST_COMPARED_ROWS, Challenger, Champion
from textmill.promotion.pairing import PairedAnswers
from textmill.promotion.verdict import Gain

# The loss allowed for this bias is the first figure x corrections / known rows, and at most the
# second. That limit is doubled if there are enough unseen rows to catch a real loss.
_BIAS_PER_CORRECTION, _MOST_BIAS = 0.15, 0.015
# More is allowed if the unseen rows show a gain: this share of that gain, up to a total.
_EARNED_SHARE, _MOST_ALLOWED = 0.5, 0.045


@dataclass(frozen=True)
class Corrections:
    """The corrections that the challenger has learned since the champion, and their effect."""

    rows: int  # new selected rows: corrections, and others that were not drawn at random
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

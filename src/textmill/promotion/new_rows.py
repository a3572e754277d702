"""Tells whether the rows that are new since the champion look like the ones that it knew."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from textmill.promotion.pairing import Mask, PairedAnswers

# Two error rates differ if they are `_CLEAR_GAP` standard errors and `_SMALLEST_GAP` apart. The
# second is needed because a final model always errs a little less than it did in cross-validation.
_CLEAR_GAP, _SMALLEST_GAP = 2.5, 0.03
_MISTAKES_REMAINING = 0.7

# ordinary: both models do about as well on the new rows as on the known ones
# drifted:  the champion does worse on them, and the challenger makes up at least half of that
# harder:   both do worse on them, as with corrections or wrong labels
# easier:   either does better on them, as with copies or texts that give the label away
NewRowsKind = Literal["ordinary", "drifted", "harder", "easier"]


@dataclass(frozen=True)
class NewRows:
    """How the rows that were not in the champion's data compare with those that were."""

    kind: NewRowsKind = "ordinary"
    champion_error: float = 0  # the share of them that the champion gets wrong
    usual_error: float = 0  # the same share of the known rows

    @property
    def are_mostly_mistakes(self) -> bool:
        """Whether half or more of the new rows seem added because the champion got them wrong."""
        return self.kind == "harder" and self.champion_error >= (1 + self.usual_error) / 2


def examine_new_rows(pair: PairedAnswers, new: Mask) -> NewRows:
    """Compare each model's errors on these new rows with its errors on the known ones."""
    known = pair.known
    if not new.any():
        return NewRows()
    theirs, ours = pair.champion.is_wrong, pair.challenger.is_wrong
    error, usual = float(theirs[new].mean()), float(theirs[known].mean())
    their_rise, our_rise = (_clear_rise(wrong[known], wrong[new]) for wrong in (theirs, ours))
    kind: NewRowsKind = "ordinary"
    if their_rise > 0:
        # Even a bad model gets some of the champion's mistakes right. So the challenger has learned
        # something only if it repeats them far less often on the new rows than on the known ones.
        remain, usually_remain = (
            ours[theirs & rows].sum() / max(theirs[rows].sum(), 1) for rows in (new, known)
        )
        has_learned = remain < _MISTAKES_REMAINING * usually_remain
        kind = "drifted" if has_learned and error - ours[new].mean() >= their_rise / 2 else "harder"
    elif their_rise < 0 or our_rise < 0:
        kind = "easier"
    return NewRows(kind, error, usual)


def _clear_rise(before: Mask, after: Mask) -> float:
    """How much larger the share of True is in `after`, or 0 if chance could explain it."""
    rise, share = after.mean() - before.mean(), np.concatenate([before, after]).mean()
    error = np.sqrt(share * (1 - share) * (1 / len(before) + 1 / len(after)))
    return float(rise) if abs(rise) > max(_CLEAR_GAP * error, _SMALLEST_GAP) else 0

"""Decides which stored labels count as sampled, and so may be used to score a model.

An answer that is marked for checking was drawn at random. But if only some marked answers get
labels, those may be just the wrong ones. So they count as sampled only in a week in which nearly
all have labels.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

from textmill.feedback.records import StoredLabel

if TYPE_CHECKING:
    from textmill.feedback.database import LabelStore

MIN_LABELLED_SHARE = 0.9
# A few marked answers could all be wrong, and so all get labels. A week with fewer than this many
# is therefore pooled with nearby weeks.
_MIN_MARKED = 10


def may_judge(marked: int, labelled: int) -> bool:
    """Whether enough of a period's marked answers have labels for those to judge a model."""
    return marked > 0 and labelled / marked >= MIN_LABELLED_SHARE


def current_labels(stored: "LabelStore", *, history: bool = False) -> list[StoredLabel]:
    """The latest label of each row, with the origin that training and scoring must use.

    With `history`, the labels that were replaced are given too.
    """
    labels = stored.history() if history else stored.current()
    weeks = {label.row.id: week for label in labels if (week := _marked_week(label))}
    marked = Counter[date]()
    for day, count in stored.marks().items():
        marked[_monday(day)] += count
    labelled = Counter(weeks.values())
    judging = _judging_weeks(marked | labelled, labelled)
    unfair = {id for id, week in weeks.items() if week not in judging}
    return [replace(each, origin="selected") if each.row.id in unfair else each for each in labels]


def _judging_weeks(marked: Mapping[date, int], labelled: Counter[date]) -> set[date]:
    """The weeks whose marked answers count as sampled."""
    weeks, judging = sorted(marked), set()
    for position, week in enumerate(weeks):
        all_marked = all_labelled = 0
        for other in [*weeks[position::-1], *weeks[position + 1 :]]:
            all_marked, all_labelled = all_marked + marked[other], all_labelled + labelled[other]
            if all_marked >= _MIN_MARKED:
                break
        if may_judge(all_marked, all_labelled) and may_judge(marked[week], labelled[week]):
            judging.add(week)
    return judging


def _marked_week(label: StoredLabel) -> date | None:
    prediction = label.prediction
    return _monday(prediction.time.date()) if prediction and prediction.check else None


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())

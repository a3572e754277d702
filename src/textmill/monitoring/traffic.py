"""What a prediction log says of each period, without labels."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from math import prod

from textmill.errors import InputError
from textmill.feedback.log_reader import LoggedAnswer
from textmill.monitoring.confidence_estimate import Confidences
from textmill.monitoring.periods import Periods

MAX_PERIODS = 1_000


@dataclass
class PeriodTraffic:
    withheld: int = 0
    marked: dict[str, float] = field(default_factory=dict)  # each marked id's confidence
    by_version: defaultdict[int, Confidences] = field(
        default_factory=lambda: defaultdict(Confidences)
    )

    @property
    def answers(self) -> int:
        return sum(each.answers for each in self.by_version.values())

    @property
    def mean_confidence(self) -> float:
        return sum(each.confidence for each in self.by_version.values()) / self.answers


def count_traffic(
    answers: Iterable[LoggedAnswer], periods: Periods, multilabel: bool
) -> defaultdict[datetime, PeriodTraffic]:
    """The totals of each period that has an answer, by its start."""
    traffic = defaultdict[datetime, PeriodTraffic](PeriodTraffic)
    for answer in answers:
        given, confidence = answer.prediction, _confidence(answer, multilabel)
        period = traffic[periods.start_of(given.time)]
        period.withheld += given.withheld
        if given.check:
            period.marked[answer.row.id] = confidence
        period.by_version[given.version].add(
            answer.row.text, given.labels, confidence, answer.familiarity
        )
        if len(traffic) > MAX_PERIODS:
            raise InputError(
                f"That makes over {MAX_PERIODS:,} periods. Give a longer --period, or --since."
            )
    return traffic


def _confidence(answer: LoggedAnswer, multilabel: bool) -> float:
    """The probability that the answer is wholly right."""
    chosen = answer.prediction.labels
    if multilabel:
        return prod(p if label in chosen else 1 - p for label, p in answer.scores.items())
    return answer.scores[chosen[0]]

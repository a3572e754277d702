"""What the gate decided, and why."""

from dataclasses import dataclass

from textmill.promotion.changes import Changes
from textmill.training.results import describe_outcome


@dataclass(frozen=True)
class Gain:
    """How much better the challenger is than one champion, on the same rows."""

    version: int  # the champion's
    rows: int
    gain: float  # in the job's metric, signed so that above 0 favours the challenger
    low: float  # the 95% interval of the gain
    high: float

    @property
    def standard_error(self) -> float:
        return (self.high - self.low) / (2 * 1.96)


@dataclass(frozen=True)
class Verdict:
    """Whether the challenger is promoted, and the reason that the user is given."""

    promoted: bool
    reason: str
    comparison: Gain | None  # with the champion, if the two could be compared
    changes: Changes | None  # since the champion, if there is one
    waiting: bool = False  # it passed, but the job asks that it not be promoted yet

    @property
    def outcome(self) -> str:
        return describe_outcome(self.promoted, self.waiting)


def format_gain(metric: str, gain: float) -> str:
    """A gain as text, such as `+1.25 points`. A gain in log loss is a plain number."""
    return f"{gain:+.4f}" if metric == "log_loss" else f"{100 * gain:+.2f} points"

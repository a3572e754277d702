"""What the gate decided, and why."""

from dataclasses import dataclass

from textmill.data.lineage import Changes


@dataclass(frozen=True)
class Comparison:
    """The challenger and one champion, scored on the same rows."""

    version: int
    rows: int
    champion_score: float
    challenger_score: float
    gain: float  # signed so that above 0 favours the challenger
    low: float  # the 95% interval of the gain, by a paired bootstrap
    high: float


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    comparison: Comparison | None  # with the champion, if there is one that can be scored
    changes: Changes | None  # since the champion

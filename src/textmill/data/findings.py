"""The outcome of validating a table."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

# What a failed check leads to: its rows are set aside, the run stops, a person must accept the
# change before promotion, or it is only reported.
Consequence = Literal["set_aside", "stop", "ask", "report"]


@dataclass(frozen=True)
class Check:
    description: str
    passed: bool
    observed: str
    consequence: Consequence
    failure: str = ""  # what to tell the user if it failed: the suite's `meta.failure`, filled in

    def __str__(self) -> str:
        if self.failure and not self.passed:
            return self.failure
        outcome = "passed" if self.passed else "failed"
        return f'The check "{self.description}" {outcome} (found {self.observed}).'


@dataclass(frozen=True)
class Validation:
    rows_read: int
    unlabelled: int
    superseded: int  # by a later row with the same id
    set_aside: pd.DataFrame  # `row`, `reason`, then the row's cells as read
    checks: list[Check]
    notes: list[str]  # sentences for the summary
    problem: str | None  # why the data cannot be trained on, if it cannot

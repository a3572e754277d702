"""The outcome of validating a table."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from textmill.data.summary import DataSummary

# What a failed check leads to: its rows are set aside, the run stops, a person must accept the
# change before promotion, or it is only reported.
Consequence = Literal["set_aside", "stop", "ask", "report"]


@dataclass(frozen=True)
class Check:
    """The result of one expectation of a suite."""

    description: str
    passed: bool
    observed: str
    consequence: Consequence
    failure: str = ""  # what to tell the user if it failed: the suite's `meta.failure`, filled in

    def __str__(self) -> str:
        if self.failure and not self.passed:
            return self.failure
        outcome = "passed" if self.passed else "failed"
        # A webhook post hides quoted values, and this one may come from the user's data.
        return f"This check {outcome}: {self.description} (found {self.observed!r})."


@dataclass(frozen=True)
class Validation:
    """What was read from a table, which checks it passed, and which rows cannot be used."""

    summary: DataSummary
    unlabelled: int  # rows with no label yet
    superseded: int  # rows replaced by a later one with the same id
    set_aside: pd.DataFrame  # indexed by the rows' names: `row`, `reason`, then the cells as read
    checks: list[Check]
    notes: list[str]  # sentences for the user
    problem: str | None  # why the data cannot be trained on, if it cannot

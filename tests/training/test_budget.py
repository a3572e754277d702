import time

import pytest

from tests.training.searching import job_of
from textmill.training.budget import Budget, command_clock


@pytest.mark.parametrize(
    ("start", "scoring", "left"),
    [(5, 0, 300), (40, 0, 240), (5, 60, 250), (1_000, 0, 150)],
    ids=["quick", "slow start", "long held-out texts", "half is kept"],
)
def test_the_search_leaves_time_for_the_rest_of_the_command(monkeypatch, start, scoring, left):
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    with command_clock():
        monkeypatch.setattr(time, "monotonic", lambda: start)
        budget, unlimited = Budget(job_of(budget=300)), Budget(job_of(trials=5))
    budget.scoring_seconds = scoring
    assert budget.seconds_left == left
    assert unlimited.seconds_left == float("inf")
    assert Budget(job_of(budget=300)).seconds_left == 300

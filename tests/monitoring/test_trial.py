import pytest

from textmill.evaluation.differences import VersionScores
from textmill.monitoring.shadow_comparison import ShadowComparison
from textmill.monitoring.trial import judge_trial


def comparison(labelled, difference, margin, failed=0, metric="accuracy"):
    first, second = VersionScores("m/1", 0, 1), VersionScores("m/2", 0, 1)
    low, high = difference - margin, difference + margin
    better = None if low <= 0 <= high else "m/2" if (low > 0) == (metric == "accuracy") else "m/1"
    return ShadowComparison(
        *(
            "traffic",
            1000,
            labelled,
            50,
            0.95,
            metric,
            first,
            second,
            difference,
            low,
            high,
            better,
        ),
        since="",
        dropped_rows=0,
        failed_rows=failed,
        first_latency_ms=1,
        second_latency_ms=1,
    )


@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (comparison(99, 0.2, 0.05), "running"),
        (comparison(100, 0.2, 0.05), "passed"),
        (comparison(100, -0.005, 0.05), "passed"),
        (comparison(100, -0.03, 0.05), "running"),
        (comparison(400, -0.03, 0.05), "failed"),
        (comparison(100, -0.1, 0.05), "failed"),
        (comparison(100, -0.03, 0.05, metric="log_loss"), "passed"),
        (comparison(0, 0, 0, failed=50), "failed"),
    ],
)
def test_a_trial_of_100_rows(result, outcome):
    assert judge_trial(result, 100).outcome == outcome

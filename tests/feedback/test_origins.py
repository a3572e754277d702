from datetime import UTC, datetime, timedelta

import orjson
import pytest

from textmill.feedback.origins import current_labels

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)


@pytest.fixture
def sampled(stored, tmp_path):
    """Logs each week's marked answers, labels some, and counts the sampled labels by week."""

    def sampled(marked, labelled):
        lines = [
            {
                "text": f"text {n}",
                "textmill:time": MONDAY + timedelta(weeks=week, days=n % 7),
                "textmill:model": stored.name,
                "textmill:version": 1,
                "textmill:label": "a",
                "textmill:scores": {"a": 1.0},
                "textmill:check": True,
                "textmill:id": f"{week}-{n}",
            }
            for week, count in enumerate(marked)
            for n in range(count)
        ]
        log = tmp_path / "seen.jsonl"
        log.write_bytes(b"".join(orjson.dumps(line) + b"\n" for line in lines))
        stored.add_log(log)
        ids = [f"{week}-{n}" for week, count in enumerate(labelled) for n in range(count)]
        found = stored.logs().find(ids)
        stored.add([found[id][0].labelled(("a",)) for id in ids], "http")
        log.unlink()  # the counts must outlast the log
        weeks = [each.row.id[0] for each in current_labels(stored) if each.origin == "sampled"]
        return [weeks.count(str(week)) for week in range(len(marked))]

    return sampled


def test_a_week_judges_once_nine_in_ten_of_its_marked_answers_have_labels(sampled):
    assert sampled([30, 30, 30], [27, 26, 30]) == [27, 0, 30]
    assert sampled([30, 30, 30], [27, 27, 30]) == [27, 27, 30]


def test_quiet_weeks_do_not_judge_on_their_one_wrong_answer(sampled):
    assert sampled([1] * 6, [1, 0, 0, 1, 0, 1]) == [0] * 6
    assert sampled([1] * 6, [1] * 6) == [1] * 6

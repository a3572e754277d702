from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from sklearn.metrics import f1_score, log_loss

import textmill
from tests.commands import run
from tests.corpus import TOPICS, corpus
from tests.monitoring.served import log_week, register, send_labels
from textmill.api import open_registry
from textmill.config.job import Job
from textmill.monitoring.live import LiveEvaluation
from textmill.monitoring.live_report import floors_missed
from textmill.monitoring.periods import DAY, Periods

TRAINING = corpus(400)


def traffic(seed, rows=300, **options):
    return corpus(rows, seed=seed, **options).assign(channel=["mail", "chat", "chat"] * (rows // 3))


def live(reference, by=None):
    return LiveEvaluation(open_registry(), reference).result(Periods(), by)


@pytest.fixture(scope="module", autouse=True)
def checked(tmp_path_factory):
    """Two weeks with labels, one with only corrections, one drifted, and one that is tiny."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTMILL_HOME", str(tmp_path_factory.mktemp("store")))
        weak = register("m", TRAINING[:60])
        strong = register("m", TRAINING, tags={"slices": '["channel"]'})
        weeks = [log_week(weak, traffic(1), 0, 5), log_week(strong, traffic(2), 1, 2)]
        labelled = pd.concat([week[week["check"]] for week in weeks])
        send_labels("m", labelled)
        unchecked = log_week(strong, traffic(3), 2)
        send_labels("m", unchecked[unchecked["answer"] != unchecked["label"]])
        log_week(strong, traffic(4, topics=(*TOPICS, "spam", "ads", "jobs")), 3)
        log_week(strong, traffic(5, 30), 5)
        yield labelled


def test_the_score_is_of_the_checked_answers_and_no_correction(checked):
    result = run("evaluate", "m", "--live", "--json").json
    assert (result["rows"], result["answers"]) == (210, 1230)
    assert result["score"] == pytest.approx(
        f1_score(checked.label, checked.answer, average="macro")
    )
    assert result["low"] < result["score"] < result["high"]
    assert [(p["start"][:10], p["versions"], p["rows"]) for p in result["periods"][:3]] == [
        ("2026-03-02", [1], 60),
        ("2026-03-09", [2], 150),
        ("2026-03-16", [2], 0),
    ]
    assert result["periods"][0]["high"] < result["periods"][1]["score"] == result["recent"]["score"]
    (column,) = result["slices"]
    assert {group["value"]: group["rows"] for group in column["groups"]} == {
        "mail": 70,
        "chat": 140,
    }

    with open_registry().store.client() as client:
        history = client.get_metric_history(result["run_id"], "period/score")
    assert [each.value for each in history] == [p["score"] for p in result["periods"][:2]]
    assert "macro_f1, from labels" in "".join(
        ElementTree.parse(Path(result["chart"])).getroot().itertext()
    )


def test_an_estimate_is_given_only_without_labels_and_without_drift():
    periods = live("m/2").periods
    assert [each.no_estimate for each in periods] == [None, None, "drift", "too few answers"]
    assert [each.estimated_accuracy is not None for each in periods] == [False, True, False, False]


def test_labels_that_contradict_the_estimate_hide_it():
    version = register("flipped", TRAINING)
    rows = log_week(version, traffic(1, 60), 0, 1)
    send_labels("flipped", rows.assign(label="billing"))
    log_week(version, traffic(2), 1)
    result = live("flipped")
    assert result.estimate_error.low > 0.3
    assert result.periods[1].no_estimate == "labels contradict it"


def test_a_version_and_a_time_narrow_the_answers():
    assert live("m/1").rows == 60
    shown = run("evaluate", "m", "--live", "--since", "2026-03-09", "--period", "1d")
    assert "on 150 checked answers" in shown.out and "2026-03-10" in shown.out
    assert "none: drift" in shown.out and "By channel" in shown.out


def test_marked_answers_give_no_score_while_only_the_wrong_ones_have_labels():
    rows = log_week(register("partial", TRAINING[:60]), traffic(1), 0, 1)
    send_labels("partial", rows[rows["answer"] != rows["label"]])
    result = live("partial")
    assert (result.score, result.low, result.rows) == (None, None, 0)
    assert "do not count yet" in result.notes[0]


def test_a_day_with_only_the_wrong_answers_labelled_has_no_score():
    version = register("lagging", TRAINING[:40])
    send_labels("lagging", log_week(version, traffic(1, 600), 0, 1))
    late = log_week(version, traffic(2, 60), 1 / 7, 1)
    send_labels("lagging", late[late["answer"] != late["label"]])
    result = LiveEvaluation(open_registry(), "lagging").result(Periods(DAY))
    assert result.rows >= 610
    assert [each.rows for each in result.periods] == [600, 0]


def test_withheld_answers_are_counted_and_a_short_list_of_scores_changes_nothing():
    version = register("careful", TRAINING[:100], min_confidence=0.8, metric="log_loss")
    rows = log_week(version, traffic(1), 0, 1, top_k=1)
    send_labels("careful", rows)
    result, given = live("careful"), rows.dropna(subset="answer")
    assert 0 < result.share_withheld == pytest.approx(1 - len(given) / len(rows))
    assert result.answered.precision == pytest.approx((given.answer == given.label).mean())
    probabilities = textmill.load("careful").predict_proba(rows["text"])
    assert result.score == pytest.approx(log_loss(rows["label"], probabilities), rel=1e-4)


def test_a_multi_label_answer_must_be_wholly_right():
    def tagged(rows):
        return rows.assign(
            label=[[e.label, *["xl"][: len(e.text) > 75]] for e in rows.itertuples()]
        )

    training = tagged(TRAINING)
    version = register("tags", training.assign(label=training["label"].map(repr)))
    send_labels("tags", rows := log_week(version, tagged(traffic(1)), 0, 1))
    assert live("tags").accuracy.score == pytest.approx((rows.answer == rows.label).mean())

    # A withheld answer is scored by the labels that it would have had, not by its top score.
    version = register("shy", training.assign(label=training["label"].map(repr)), 0.999)
    send_labels("shy", log_week(version, tagged(traffic(1)), 0, 1, top_k=1))
    assert live("shy").share_withheld > 0.5
    assert live("shy").accuracy.score == live("tags").accuracy.score


def test_the_floors_apply_to_the_recent_answers():
    result = live("m")

    def misses(**floors):
        return " ".join(floors_missed(result, Job(name="m", data="rows.csv", **floors)))

    assert not misses(min_score=(result.score + result.recent.score) / 2)
    assert "could be chance" in misses(min_score=result.recent.score + 0.001)
    assert "`min_score` is 99.9%" in misses(min_score=0.999)
    assert "chance" not in misses(min_score=0.999)
    assert "`min_precision`" in misses(min_precision=0.999)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "either labelled files or --live"),
        (["rows.csv", "--since", "1d"], "need --live"),
        (["--live", "--since", "yesterday"], "--since must be"),
        (["--live", "--period", "0d"], "--period must be"),
        (["--live", "--by", "country"], "no column 'country'"),
    ],
)
def test_a_mistake_is_named(flags, message):
    output = run("evaluate", "m", *flags)
    assert output.status and message in " ".join(output.err.split())


def test_a_model_that_was_never_logged_says_how_to_start():
    register("quiet", TRAINING[:60])
    assert "--prediction-log" in run("evaluate", "quiet", "--live").err

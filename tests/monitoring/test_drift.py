import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from benchmarks.drift import halvings, train_and_compare
from tests.corpus import TOPICS, corpus
from tests.models_by_hand import fit_model
from textmill import parts
from textmill.config.reading import ReadOptions
from textmill.data.dataset import text_keys
from textmill.models.batch_scoring import FileScorer
from textmill.monitoring.drift import draw_sample
from textmill.monitoring.drift_baseline import SAMPLE_ROWS, Baseline
from textmill.monitoring.drift_signals import predicted_classes

OLD, NEW = corpus(1000), corpus(1000, seed=1)


def baseline_of(texts, decisions=None):
    decisions = np.eye(2, dtype=bool) if decisions is None else decisions
    return Baseline.of(texts, text_keys(texts), decisions)


def decisions_with(rows, positive):
    chosen = np.arange(rows) < positive
    return np.column_stack([~chosen, chosen])


def alarms(result):
    return {key for key, value in asdict(result).items() if type(value) is dict and value["alarm"]}


def test_random_halves_rarely_raise_an_alarm():
    results = list(halvings(corpus(300), 100, most_rows=300))
    assert all(result.domain_classifier for result in results)
    assert sum(result.drifted for result in results) <= 5


def test_words_that_only_seem_new_are_not_drift():
    def with_references(table, start):
        return table.assign(text=[f"{t} ref{n}" for n, t in enumerate(table["text"], start)])

    result = train_and_compare(with_references(OLD, 0), with_references(NEW, 5000))
    assert result.unknown_words.now > 0.05
    assert result.unknown_words.before == pytest.approx(result.unknown_words.now, abs=0.01)
    assert not result.drifted
    assert result.rose == result.fell == []


def test_repeated_and_known_rows_are_not_drift():
    result = train_and_compare(OLD, pd.concat([OLD, *[NEW[:100]] * 20]))
    assert (result.rows, result.known_rows, result.compared_rows) == (3000, 1000, 100)
    assert not result.drifted
    assert "1,000 of the 3,000 rows" in result.reason


def test_known_rows_do_not_hide_new_ones():
    assert train_and_compare(OLD, pd.concat([OLD, corpus(80, topics=["recall"])])).drifted


def test_a_new_topic_brings_unknown_words():
    result = train_and_compare(OLD, corpus(1000, topics=[*TOPICS, "recall"], seed=1))
    assert "unknown_words" in alarms(result)
    assert f"{result.unknown_words.now:.1%}" in result.reason


def test_a_class_that_grows_is_named():
    result = train_and_compare(OLD, corpus(1000, topics=[*TOPICS, "billing", "billing"], seed=1))
    assert "predicted_classes" in alarms(result)
    assert "unknown_words" not in alarms(result)
    assert "'billing'" in result.reason


@pytest.mark.parametrize(
    ("was", "now"), [("post", "drone"), ("بريد", "طائرة"), ("डाक", "हवाई"), ("信", "船")]
)
def test_terms_that_moved_in_any_script(was, now):
    def mixed(table, mostly, seldom):
        words = np.where(np.arange(len(table)) % 10, mostly, seldom)
        return table.assign(text=table["text"] + " " + words)

    result = train_and_compare(mixed(OLD, was, now), mixed(NEW, now, was))
    assert alarms(result) == {"domain_classifier"}
    assert [move.name for move in result.rose] == [now]
    assert [move.name for move in result.fell] == [was]
    assert result.rose[0].now == 0.9
    json.dumps(asdict(result), allow_nan=False)


def test_texts_without_a_word_are_compared_too():
    result = train_and_compare(OLD, pd.DataFrame({"text": ["\u200b" * n for n in range(60)]}))
    assert result.drifted
    json.dumps(asdict(result), allow_nan=False)


@pytest.mark.parametrize(("old_rows", "new_rows"), [(1000, 49), (1000, 0), (40, 1000)])
def test_too_few_rows_cannot_tell(old_rows, new_rows):
    result = train_and_compare(OLD[:old_rows], corpus(1000, topics=["recall"])[:new_rows])
    assert not result.drifted
    assert result.reason.startswith("Cannot tell")
    assert result.domain_classifier is None


@pytest.mark.parametrize(
    ("rows", "before", "now", "significant", "alarm"),
    [
        (20_000, 10_000, 10_600, True, False),
        (50, 25, 33, False, False),
        (3000, 90, 270, True, True),
    ],
)
def test_an_alarm_needs_significance_and_size(rows, before, now, significant, alarm):
    baseline = baseline_of(["a"], decisions_with(rows, before))
    shift = predicted_classes(baseline, ["no", "yes"], decisions_with(rows, now))
    fisher = fisher_exact([[before, rows - before], [now, rows - now]]).pvalue
    assert shift.p_value == pytest.approx(2 * fisher)
    assert (shift.p_value < 0.005, shift.alarm) == (significant, alarm)


def test_the_sample_is_bounded_and_ignores_order_and_chunks():
    scorer = FileScorer(fit_model(OLD["text"][:30], list(OLD["label"][:30])), ReadOptions())
    table, nothing = corpus(2 * SAMPLE_ROWS), text_keys([])
    whole = draw_sample(scorer, [table], nothing)
    pieces = draw_sample(scorer, [table[start::7] for start in range(7)], nothing)
    assert whole == pieces
    assert (whole.rows, len(whole.batch)) == (len(table), SAMPLE_ROWS)


def test_a_baseline_is_small_and_spells_out_only_common_words(tmp_path):
    texts = [f"invoice for customer{n} {text}" for n, text in enumerate(corpus(25_000)["text"])]
    parts.save(baseline_of(texts), tmp_path / "baseline")
    saved = b"".join(path.read_bytes() for path in (tmp_path / "baseline").iterdir())
    assert b"invoice" in saved
    assert b"customer" not in saved
    assert len(saved) < 500_000

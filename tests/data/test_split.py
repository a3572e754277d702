from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.corpus import corpus
from tests.training.searching import dataset_of, holding_out, job_of
from textmill.data.dataset import text_keys
from textmill.data.split import split


def split_of(frame, **settings):
    job = job_of(text="text", label="label", **holding_out(settings))
    return split(dataset_of(frame, job), None, job)


def places(parts):
    """Each text's fold, or "held out"."""
    found = dict.fromkeys(parts.held_out.batch.texts, "held out")
    for number, fold in enumerate(parts.folding.folds()):
        found |= dict.fromkeys(parts.train.batch[fold.validation].texts, number)
    return found


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(100, 300), st.integers(0, 300), st.integers(0, 1000))
def test_a_row_keeps_its_place_through_growth_shuffling_and_seeds(rows, more, seed):
    grown = corpus(rows + more, seed=seed).sample(frac=1, random_state=seed)
    before, after = places(split_of(corpus(rows, seed=seed))), places(split_of(grown, seed=seed))
    assert before.items() <= after.items()
    assert len(after) == rows + more


def test_duplicates_never_straddle_a_split_or_a_fold():
    frame = corpus(300)
    shouted = frame.assign(text=" " + frame.text.str.upper().str.replace(" ", "  "))
    found = places(split_of(pd.concat([frame, shouted])))
    assert [found[text] for text in frame.text] == [found[text] for text in shouted.text]
    assert 0.14 < np.mean([place == "held out" for place in found.values()]) < 0.26


def test_the_key_that_splits_and_stored_versions_rest_on_never_changes():
    assert text_keys(["Where is  my PARCEL?"]).tolist() == [7330766673306996233]


def test_a_group_stays_on_one_side():
    frame = corpus(400).assign(customer=np.arange(400) % 60)
    found = places(split_of(frame, split={"group": "customer"}))
    assert (frame.text.map(found).astype(str).groupby(frame.customer).nunique() == 1).all()


def test_by_time_only_the_past_is_learned_from():
    frame = (
        corpus(300)
        .assign(day=pd.date_range("2024-01-01", periods=300))
        .sample(frac=1, random_state=0)
    )
    parts = split_of(frame, split={"time": "day"})
    days = parts.train.table["day"].to_numpy()
    assert len(parts.held_out) == 60
    assert days.max() < parts.held_out.table["day"].min()
    assert len(parts.folding.folds()) == 5
    for fold in parts.folding.folds():
        assert days[fold.train].max() < days[fold.validation].min()


def test_a_tiny_class_stays_whole_in_training():
    frame = corpus(300)
    held_out = frame.text.isin(split_of(frame).held_out.batch.texts[:3])
    parts = split_of(frame.assign(label=frame.label.mask(held_out, "rare")))
    assert parts.tiny_classes == ["rare"]
    assert parts.train.labels.count(("rare",)) == 3


def test_gaps_are_filled_for_training_rows_only():
    frame = corpus(200).assign(size=[None if row % 3 == 0 else row for row in range(200)])
    parts = split_of(frame, feature="size", fill_gaps=True)
    assert not np.isnan(parts.train.batch.columns["size"]).any()
    assert np.isnan(parts.held_out.batch.columns["size"]).any()


@pytest.mark.parametrize("how", [{}, {"group": "customer"}, {"time": "day"}])
def test_selected_rows_train_but_never_score_and_move_no_sampled_row(how):
    frame = corpus(400).assign(
        customer=np.r_[np.arange(300) % 60, 100:200], day=pd.date_range("2024-01-01", periods=400)
    )
    before = split_of(frame[:300], split=how)
    job = job_of(text="text", label="label", **holding_out({"split": how}))
    data = dataset_of(pd.concat([frame, frame[:300]]), job)  # 100 new texts, then 300 known ones
    data = replace(data, rows=replace(data.rows, selected=np.arange(700) >= 300))
    after = split(data, None, job)

    assert places(after) == places(before)
    assert len(after.train) == 2 * len(before.train) + 100
    assert not after.held_out.rows.selected.any()
    for fold in after.folding.folds():
        learned, scored = after.train[fold.train], after.train[fold.validation]
        assert not scored.rows.selected.any()
        assert set(frame.text[300:]) <= set(learned.batch.texts)
        assert not set(learned.batch.texts) & {*scored.batch.texts, *after.held_out.batch.texts}

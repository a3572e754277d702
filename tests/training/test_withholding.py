"""Familiarity, `min_precision` and `reject_unfamiliar`, on models from the real search."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.corpus import TOPICS, corpus
from tests.models_by_hand import SAMPLE
from tests.training.searching import dataset_of, job_of, tune
from textmill import parts
from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.writing import write_chunks
from textmill.evaluation.scoring import predict_labelled
from textmill.models.batch_scoring import FileScorer, is_nested
from textmill.models.model import Model
from textmill.models.withholding import Withholding

RECIPE = "Whisk two eggs with flour, milk and a pinch of salt, then fry the pancakes in butter."
FRESH = corpus(3000, seed=1, vocabulary=300)


def trained(frame, **settings):
    found, _ = tune(frame, trials=1, **settings)
    return found.chosen.model, found


def with_two_labels(frame):
    first, second = frame[::2].reset_index(), frame[1::2].reset_index()
    labels = [json.dumps(sorted({*pair})) for pair in zip(first.label, second.label, strict=True)]
    return pd.DataFrame({"text": first.text + " " + second.text, "label": labels})


@pytest.fixture(scope="module")
def precise():
    return trained(corpus(1000, vocabulary=300), min_precision=0.95)


def test_by_default_every_text_has_a_label_and_a_familiarity():
    model, found = trained(corpus(1000, topics=TOPICS[:2]))
    ordinary = corpus(2000, topics=TOPICS[:2], seed=1).text.tolist()
    answers = model.answers(Batch([RECIPE, "", " \n", "今天天气很好", *ordinary]))
    assert all(each["label"] and "withheld" not in each for each in answers)
    familiarity = np.array([each["familiarity"] for each in answers])
    assert familiarity[:4].tolist() == [0, 0, 0, 0]
    assert np.quantile(familiarity[4:], [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.1)
    assert found.out_of_fold.withheld is None


def test_about_the_share_asked_for_is_rejected():
    model, found = trained(corpus(1000, vocabulary=300), reject_unfamiliar=0.1)
    result = model.classify(Batch(FRESH.text.tolist()))
    assert result.unfamiliar.mean() == pytest.approx(0.1, abs=0.05)
    assert not result.unsure.any()
    assert found.out_of_fold.withheld.mean() == pytest.approx(0.1, abs=0.01)


def test_the_answers_given_on_new_rows_are_as_precise_as_asked(precise):
    model, found = precise
    fresh = predict_labelled(model, dataset_of(FRESH), None)
    assert fresh.score("accuracy") < 0.92
    assert fresh[np.flatnonzero(fresh.answered)].score("accuracy") >= 0.95
    assert fresh.answered.mean() > 0.4
    assert found.notes == []


def test_a_multi_label_answer_is_right_only_if_all_its_labels_are():
    model, _ = trained(with_two_labels(corpus(4000)), min_precision=0.9)
    frame = with_two_labels(corpus(3000, seed=1))
    fresh = predict_labelled(model, dataset_of(frame), None)
    assert (~fresh.is_wrong).mean() < 0.9 <= (~fresh.is_wrong[fresh.answered]).mean()
    assert model.answers(Batch([RECIPE]))[0]["labels"] is None
    withheld, given = model.predict([RECIPE, frame.text[fresh.answered.argmax()]]).tolist()
    assert withheld == [None] * 3
    assert set(given) <= {0, 1}


def test_a_saved_model_withholds_and_says_why(precise, tmp_path):
    parts.save(precise[0], tmp_path / "model")
    model, texts = parts.load(Model, tmp_path / "model"), [RECIPE, *FRESH.text[:200]]
    answers = model.answers(Batch(texts))
    assert answers == precise[0].answers(Batch(texts))
    assert answers[0]["withheld"] == "unfamiliar"
    assert {each.get("withheld") for each in answers} == {None, "unsure", "unfamiliar"}
    assert all((each["label"] is None) == ("withheld" in each) for each in answers)
    assert all(len(each["scores"]) == 3 for each in answers)
    assert model.predict(texts).tolist() == [each["label"] for each in answers]
    assert model.answers(Batch([])) == []


def test_a_text_has_the_same_familiarity_in_any_batch(precise):
    model, texts = precise[0], FRESH.text.tolist() * 7  # several pieces, and two chunks
    together = model.classify(Batch(texts)).familiarity
    alone = [model.classify(Batch([text])).familiarity[0] for text in texts[::500]]
    assert together[::500].tolist() == alone


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl", "out.xlsx"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_withheld_label_is_blank_in_a_file(precise, tmp_path, name, step):
    scorer = FileScorer(precise[0], ReadOptions())
    sure = FRESH.text[~precise[0].classify(Batch(FRESH.text.tolist())).withheld].iloc[0]
    chunks = [pd.DataFrame({"text": [text]}) for text in (RECIPE, sure)[::step]]
    write_chunks((scorer.scored(each, nested=is_nested(name)) for each in chunks), tmp_path / name)
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
    read = readers.get(name[4:], lambda path: pd.read_json(path, lines=True))
    table = read(tmp_path / name)[::step]
    assert table.label.isna().tolist() == [True, False]
    assert table.withheld.fillna("").tolist() == ["unfamiliar", ""]
    assert table.familiarity.iloc[0] == 0 < table.familiarity.iloc[1]


def test_a_floor_out_of_reach_is_answered_with_one_that_can_be_met():
    noisy = corpus(1500)
    noisy.loc[::3, "label"] = np.random.default_rng(0).choice(TOPICS, 500)
    _, found = trained(noisy, min_precision=0.99)
    note = found.notes[0]
    assert "cannot promise a precision of 99.0%" in note
    offered = float(note.split("It can promise ")[1].split(". ")[0])
    assert "promise" not in str(trained(noisy, min_precision=offered)[1].notes)


def test_floors_of_classes_that_cannot_be_met_leave_the_model_alone():
    plain, _ = trained(corpus(600))
    model, found = trained(corpus(600), min_precision=dict.fromkeys(TOPICS, 0.97))
    assert model.rule.offsets.tolist() == plain.rule.offsets.tolist()
    assert not model.withholding
    assert "--min-precision 0.95" in found.notes[0]


def test_the_sample_gives_a_recipe_no_label():
    model, _ = trained(pd.read_csv(SAMPLE), reject_unfamiliar=0.05)
    assert model.predict([RECIPE, "I was charged twice for my order"]).tolist() == [None, "billing"]


def test_a_model_without_familiarity_answers_as_before(precise):
    old = replace(precise[0], familiarity=None, withholding=Withholding())
    assert list(old.answers(Batch([RECIPE]))[0]) == ["label", "scores"]


def test_an_overall_floor_turns_on_rejection_unless_the_job_says_otherwise():
    jobs = [{}, {"min_precision": "0.9"}, {"min_precision": {"a": 0.9}}]
    assert [job_of(**each).min_familiarity for each in jobs] == [0, 0.01, 0]
    assert job_of(min_precision=0.9, reject_unfamiliar=0).min_familiarity == 0

import numpy as np
import pandas as pd
import pytest

from tests.corpus import corpus
from tests.training.searching import dataset_of, job_of, tune
from textmill.data.batch import Batch
from textmill.data.split import split
from textmill.errors import InputError
from textmill.evaluation.scoring import predict_labelled
from textmill.models.linear import Linear
from textmill.training.presets import run_search

ROWS = corpus(500)


@pytest.fixture(autouse=True)
def _own_studies(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path))


def test_trials_and_a_seed_repeat_exactly_whatever_the_row_order():
    first, second = (tune(rows, trials=14, seed=3)[0] for rows in (ROWS, ROWS[::-1]))
    assert [t.settings for t in first.trials] == [t.settings for t in second.trials]
    assert len(first.trials) == 14
    assert "pruned" in {trial.state for trial in first.trials}
    texts = ROWS.text.tolist()
    np.testing.assert_array_equal(
        *(each.chosen.model.predict_proba(texts) for each in (first, second))
    )
    assert isinstance(first.chosen.model.scorer.head, Linear)  # a blend is still one matrix


def test_selecting_features_on_noise_finds_no_skill():
    """Chi² fitted on all the rows would score far above chance here."""
    noise = ROWS.assign(label=np.random.default_rng(0).choice(["a", "b"], len(ROWS)))
    tuned, _ = tune(noise, trials=1, metric="roc_auc", search={"k": 200, "chars": None})
    assert tuned.chosen.validation_score < 0.6


@pytest.mark.parametrize("model", ["svm", "logistic", "multinomial_nb", "passive_aggressive"])
def test_rows_of_little_weight_teach_little(model):
    job = job_of(trials=1, search={"model": model, "nb_weight": 0, "k": None, "chars": None})
    rows = pd.DataFrame(
        {"text": [f"{n % 2} text {n}" for n in range(400)], "label": ["a", "b"] * 200}
    )
    odd = pd.DataFrame({"text": [f"odd {n}" for n in range(400, 500)], "label": [*"aaab"] * 25})
    parts = split(dataset_of(pd.concat([rows, odd], ignore_index=True), job), None, job)

    def answer():
        model = run_search(job, parts).chosen.model
        return model.classes[model.scorer.scores(Batch(["odd"])).argmax()]

    assert answer() == "a"
    is_odd = np.char.startswith(parts.train.batch.texts, "odd")
    parts.train.rows.weights[is_odd & parts.train.targets[:, 0]] = 0.001
    assert answer() == "b"


def test_k_terms_are_kept():
    tuned, _ = tune(ROWS, trials=1, search={"k": 37})
    assert tuned.chosen.model.scorer.head.weights.any(axis=1).sum() == 37


def test_an_interrupt_keeps_the_best_so_far():
    def interrupt(record):
        if record.number == 3:
            raise KeyboardInterrupt

    tuned, split = tune(ROWS, interrupt, budget=100)
    assert (len(tuned.trials), tuned.interrupted) == (3, True)
    assert predict_labelled(tuned.chosen.model, split.held_out, None).score("accuracy") > 0.6


def test_every_variant_is_run_however_small_the_budget():
    fixed = {"k": None, "nb_weight": 0, "class_weight": "none", "words": "1", "weighting": "counts"}
    variants = {
        "baseline": {"model": "majority"},
        "bayes": {"model": "multinomial_nb", "alpha": 1},
        "components": {"model": "multinomial_nb", "alpha": 1, "standardise": True, "pca": 3},
    }
    search = fixed | {"chars": None}
    tuned, _ = tune(ROWS, budget=0.01, search=search, variants=variants, all_variants=True)
    assert [each.name for each in tuned.contenders] == list(variants)
    assert tuned.chosen.name == "bayes"


@pytest.mark.parametrize(
    ("search", "words"),
    [
        ({"modle": "svm"}, "Did you mean model"),
        ({"model": "forest"}, "Choose from: svm"),
        ({"words": "3-1"}, "smaller size"),
        ({"C": "-1"}, "greater than 0"),
        ({"k": {"low": 9, "high": 1}}, "low <= high"),
        ({"steps": ["polish"]}, "polish"),
        ({"min_df": 10_000}, "no feature is left"),
    ],
)
def test_a_bad_search_is_explained(search, words):
    with pytest.raises(InputError, match=words):
        tune(ROWS, trials=1, search=search)


def test_a_label_with_too_few_rows_is_not_given_to_every_text():
    frame = ROWS.assign(common=ROWS.label == "billing", rare=ROWS.index < 3)
    model = tune(frame, label=["common", "rare"], trials=1)[0].chosen.model
    assert model.predict(corpus(200, seed=1))[:, 1].mean() < 0.05


def test_a_class_that_first_appears_in_the_newest_rows_is_not_chosen_too_often():
    frame = pd.concat([corpus(900), corpus(60, topics=("new",))], ignore_index=True)
    frame["day"] = pd.date_range("2020-01-01", periods=len(frame))
    model = tune(frame, split={"time": "day"}, trials=1)[0].chosen.model
    assert (model.predict(corpus(300, seed=1)) == "new").mean() < 0.03
    assert (model.predict(corpus(100, topics=("new",), seed=1)) == "new").mean() > 0.3

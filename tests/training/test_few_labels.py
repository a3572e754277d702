"""Learning from names and unlabelled rows, with n-grams and a tiny encoder that counts letters."""

import random

import numpy as np
import pandas as pd
import pytest

from tests.corpus import TOPICS, corpus, telling_words
from tests.training.searching import dataset_of, job_of
from textmill import parts
from textmill.data.reading import as_text_frame
from textmill.data.split import split
from textmill.errors import InputError
from textmill.evaluation.bootstrap import leads_clearly
from textmill.evaluation.metrics import Predictions
from textmill.models.calibration import Calibration
from textmill.models.model import Model
from textmill.training import few_shot
from textmill.training.presets import run_search

pytestmark = pytest.mark.usefixtures("server")

LETTERS = ["ab", "cd", "ef", "gh", "ij", "kl", "mn", "op", "qr", "st"]  # each is a class's name
DESCRIBED = {topic: " ".join(telling_words(topic)[:40]) for topic in TOPICS}
UNSEEN = corpus(600, seed=1)


def spelt(rows, classes=LETTERS, seed=0):
    """Each text is one new word, mostly of the letters in its class's name."""
    pick = random.Random(seed)
    labels = pick.choices(classes, k=rows)
    texts = ["".join(pick.choices(label * 8 + "uvwxyz", k=30)) for label in labels]
    return pd.DataFrame({"text": texts, "label": labels})


def search(frame, *, labelled=None, classes=(), selected=0, **settings):
    """The search on the first `labelled` rows. The last `selected` of those are selected."""
    job, labelled = (
        job_of(**settings),
        len(frame) if labelled is None else labelled,
    )
    data = dataset_of(frame, job)[np.arange(labelled)]
    data = data.with_classes(classes if isinstance(classes, dict) else dict.fromkeys(classes, ""))
    data = data.with_unlabelled(as_text_frame(frame[labelled:]), job)
    data.rows.selected[labelled - selected :] = True
    return run_search(job, split(data, None, job))


def accuracy(tuned, rows):
    return (tuned.chosen.model.predict(rows) == rows["label"]).mean()


@pytest.mark.parametrize(
    ("name", "description", "text"),
    [
        ("card_arrival", "", "card arrival"),
        ("lostOrStolen", " the card is gone ", "lost or stolen: the card is gone"),
        ("Q7", "", ""),
        ("3", "a refund", "a refund"),
        ("医", "", "医"),
    ],
)
def test_a_class_is_put_into_words(name, description, text):
    assert few_shot.class_text(name, description) == text


def test_a_name_weighs_as_much_as_its_rows_bear_it_out():
    targets = np.repeat(np.eye(4, dtype=bool), 10, axis=0)
    rows = few_shot.Examples(targets - 0.25, targets, np.ones(40))
    swapped = np.eye(4)[[0, 1, 3, 2]]
    weights = few_shot.with_names(rows, swapped).weights[40:]
    assert (weights[:2] > 1).all() and (weights[2:] == 0).all()


def test_names_alone_make_a_model_that_saves_and_loads(tmp_path):
    tuned = search(spelt(300), labelled=0, classes=LETTERS, preset="balanced")
    assert "two encoders" in tuned.description and "300 unlabelled" in tuned.description
    assert not tuned.trials and not len(tuned.out_of_fold) and not len(tuned.out_of_fold_rows)
    parts.save(tuned.chosen.model, tmp_path / "saved")
    unseen, model = spelt(200, seed=1), parts.load(Model, tmp_path / "saved")
    assert (model.predict(unseen) == unseen["label"]).mean() > 0.7
    assert model.predict_proba(unseen).max(axis=1).mean() < 0.95


def test_fast_learns_from_descriptions_and_unlabelled_rows_and_downloads_nothing(server):
    few, many = (search(corpus(rows), labelled=0, classes=DESCRIBED) for rows in (5, 1_500))
    assert accuracy(few, UNSEEN) > 0.5
    assert accuracy(many, UNSEEN) > accuracy(few, UNSEEN) + 0.1
    assert not server.downloads


def test_one_unlabelled_row_gives_no_certainty():
    model = search(corpus(1), labelled=0, classes=DESCRIBED).chosen.model
    assert model.predict_proba(UNSEEN).max(axis=1).mean() < 0.7


def test_unlabelled_rows_add_to_a_few_labels():
    alone, helped = search(corpus(60)), search(corpus(1_500), labelled=60)
    assert accuracy(helped, UNSEEN) > accuracy(alone, UNSEEN) + 0.05


def test_cross_validation_finds_nothing_in_labels_that_are_random():
    rows = corpus(600)
    rows["label"] = np.random.default_rng(0).permutation(rows["label"])
    tuned = search(rows, labelled=200)
    assert len(tuned.out_of_fold) == 200
    assert tuned.out_of_fold.score("accuracy") < 0.45
    assert tuned.chosen.model.predict_proba(UNSEEN).max(axis=1).mean() < 0.5


def test_a_class_with_no_row_is_predicted_by_its_name():
    tuned = search(spelt(300, LETTERS[1:]), classes=LETTERS, preset="balanced")
    assert accuracy(tuned, spelt(50, LETTERS[:1], seed=1)) > 0.5
    assert accuracy(tuned, spelt(100, LETTERS[1:], seed=1)) > 0.8


def test_a_code_with_no_row_is_never_predicted():
    tuned = search(corpus(600), labelled=30, classes=["Q7"])
    assert "['Q7']" in tuned.notes[0]
    assert "Q7" not in tuned.chosen.model.predict(UNSEEN)


def test_codes_alone_are_refused():
    rows = corpus(60, topics=("Q1", "Q2"))
    with pytest.raises(InputError, match="describe each class"):
        search(rows, labelled=0, classes=["Q1", "Q2"])


def test_several_labels_are_learned_from_names_alone():
    first, second = (spelt(200, LETTERS[:4], seed) for seed in (0, 1))
    labels = [sorted(set(pair)) for pair in zip(first["label"], second["label"], strict=True)]
    rows = pd.DataFrame({"text": first["text"] + " " + second["text"], "label": labels})
    described = {name: name * 20 for name in LETTERS[:4]}
    model = search(rows, labelled=0, classes=described, preset="balanced").chosen.model
    truth = np.array([[name in each for name in model.classes] for each in labels])
    assert model.multilabel and (model.predict(rows) == truth).mean() > 0.7


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_selected_rows_alone_make_a_model_with_no_score(preset):
    tuned = search(spelt(100), selected=100, classes=LETTERS, preset=preset, min_precision=0.9)
    assert np.isnan(tuned.chosen.validation_score) and "withholds no answer" in tuned.notes[0]
    assert accuracy(tuned, spelt(100, seed=1)) > 0.8


def test_a_row_whose_class_its_fold_lacks_counts_as_an_error():
    rows = pd.concat([corpus(99), corpus(1, topics=("rare",))], ignore_index=True)
    out_of_fold = search(rows, trials=1).out_of_fold
    is_rare = out_of_fold.targets[:, out_of_fold.classes.index("rare")]
    assert len(out_of_fold) == 100 and out_of_fold.is_wrong[is_rare].tolist() == [True]


def test_corrections_of_one_class_do_not_raise_its_share():
    corrections = corpus(900, seed=2).query("label == 'billing'")
    rows = pd.concat([corpus(300), corrections], ignore_index=True)
    model = search(rows, selected=len(corrections), trials=3).chosen.model
    share = model.predict_proba(UNSEEN)[:, 0].mean()
    assert share == pytest.approx((UNSEEN["label"] == "billing").mean(), abs=0.04)


def test_a_label_that_only_selected_rows_have_is_not_calibrated_away():
    targets = np.c_[np.arange(200) % 2 == 0, np.zeros(200, bool)]
    calibration = Calibration.fit(2.0 * targets - 1, targets, multilabel=True)
    assert calibration.probabilities(np.ones((1, 2)))[0, 1] > 0.9


def test_one_answer_of_a_class_with_no_validation_row_gives_no_clear_lead():
    def answers(mistakes):
        given = np.array([mistakes.get(row, label) for row, label in enumerate(labels)])
        return Predictions(LETTERS, one_hot[labels], one_hot[given] * 1.0, one_hot[given], False)

    def leads(ours, theirs):
        return leads_clearly(answers(ours), answers(theirs), "macro_f1", np.arange(45), errors=1)

    labels, one_hot = np.arange(45) % 9, np.eye(10, dtype=bool)
    assert not leads({0: 1}, {0: 9})
    assert leads({0: 1}, dict.fromkeys(range(8), 9))

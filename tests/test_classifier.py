"""`textmill.Classifier` works as scikit-learn's own estimators do."""

import pickle
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import textmill
from tests.models_by_hand import sample
from tests.neural.tiny import tiny_encoder
from textmill import Classifier

TEXTS, LABELS = (column[::3] for column in sample())
LATE = ["my parcel is late"]


@pytest.fixture(scope="module")
def fitted():
    return Classifier(trials=2).fit(TEXTS, LABELS)


def test_it_clones_pickles_and_repeats(fitted):
    assert fitted.predict(LATE).tolist() == ["delivery"]
    expected = fitted.predict_proba(TEXTS)
    assert (pickle.loads(pickle.dumps(fitted)).predict_proba(TEXTS) == expected).all()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(LATE)
    series = pd.Series(TEXTS, index=range(len(TEXTS), 0, -1))
    assert (clone(fitted).fit(series, pd.Series(LABELS)).predict_proba(series) == expected).all()


def test_it_is_cross_validated_in_a_pipeline():
    lower = FunctionTransformer(lambda frame: frame.map(str.lower).to_numpy())
    pipeline, frame = make_pipeline(lower, Classifier(trials=1)), pd.DataFrame({"body": TEXTS})
    assert cross_val_score(pipeline, frame, LABELS, cv=2, error_score="raise").min() > 0.4


def test_it_learns_from_every_row():
    words = [f"{a}{b}{a}{b}x" for a in "bcdfgh" for b in "aeiouy"]
    labels = np.random.default_rng(0).integers(2, size=len(words))
    classifier = Classifier(trials=1, search={"model": "svm", "chars": None}).fit(words, labels)
    (block,) = classifier.model_.scorer.blocks
    assert len(block.vocabulary_) == len(words)


@pytest.mark.parametrize(
    "pair", [(10, 2), (True, False), (10.0, 2.0), ("late", "Late"), ("a|b", ""), ("007", "7")]
)
def test_labels_come_back_as_they_were_given(pair):
    labels = pd.Series([pair[label != "delivery"] for label in LABELS], dtype=object)
    classifier = Classifier(trials=1).fit(TEXTS, labels)
    assert classifier.classes_.tolist() == sorted(pair)
    (answer,) = classifier.predict(LATE).tolist()
    assert (answer, type(answer)) == (pair[0], type(pair[0]))
    assert classifier.classes_[classifier.predict_proba(LATE).argmax()] == answer
    assert classifier.score(TEXTS, labels) > 0.9


FLAGS = pd.DataFrame(
    {"parcel": [x == "delivery" for x in LABELS], "my": ["my" in x for x in TEXTS]}
)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (FLAGS, ["parcel", "my"]),
        (FLAGS.to_numpy(int).tolist(), [0, 1]),
        (sparse.csr_array(FLAGS.to_numpy(int)), [0, 1]),
        ([list(FLAGS.columns[row]) for row in FLAGS.to_numpy()], ["my", "parcel"]),
    ],
)
def test_several_labels_are_flags_or_sets(labels, classes):
    classifier = Classifier(trials=1).fit(TEXTS, labels)
    assert classifier.classes_.tolist() == classes
    assert classifier.predict(LATE).tolist() == [[1, 1]]
    assert classifier.score(TEXTS, labels) > 0.9


def test_a_dataframe_s_columns_are_named_or_guessed():
    frame = pd.DataFrame({"body": TEXTS, "amount": np.arange(len(TEXTS)) % 7})
    labels = frame["amount"] > 3
    with pytest.warns(UserWarning, match=r"leaves out the columns \['amount'\]"):
        Classifier(trials=1).fit(frame, labels)
    classifier = Classifier(trials=1, text="body", feature="amount").fit(frame, labels)
    assert classifier.score(frame.to_dict("records"), labels) > 0.95


@pytest.mark.parametrize(
    ("texts", "labels", "settings", "message"),
    [
        (TEXTS, LABELS[1:], {}, "and y has"),
        (TEXTS, [None, *LABELS[1:]], {}, r"y\[0\] is missing"),
        (TEXTS, [1, *LABELS[1:]], {}, "mixes strings"),
        (TEXTS, ["a"] * len(TEXTS), {}, "classes, not 1"),
        (TEXTS, np.linspace(0, 1, len(TEXTS)), {}, "continuous"),
        (np.ones((len(TEXTS), 3)), LABELS, {}, "reads texts"),
        (TEXTS, LABELS, {"preset": "quick"}, "preset"),
    ],
)
def test_bad_input_is_a_value_error(texts, labels, settings, message):
    with pytest.raises(ValueError, match=message):
        Classifier(**settings).fit(texts, labels)


def test_a_fit_with_an_encoder_leaves_no_file(tmp_path, monkeypatch):
    encoder, empty = tiny_encoder(tmp_path / "encoder"), tmp_path / "empty"
    empty.mkdir()
    monkeypatch.chdir(empty)
    monkeypatch.setattr(tempfile, "tempdir", str(empty))
    monkeypatch.setenv("TEXTMILL_HOME", "mlruns")
    monkeypatch.setenv("TEXTMILL_STUDY_URL", "sqlite:///studies.db")
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))
    Classifier("balanced", trials=2, encoder=encoder).fit(TEXTS, LABELS)
    assert not list(empty.iterdir())


def test_it_imports_neither_mlflow_nor_prefect():
    script = "import sys; from textmill import Classifier; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"mlflow", "prefect", "great_expectations"} & set(modules)


def test_an_exported_one_answers_as_a_dataframe(tmp_path):
    labels = [int(label == "delivery") for label in LABELS]
    classifier = Classifier(trials=1, reject_unfamiliar=0.05).fit(TEXTS, labels)
    texts = pd.Series([*LATE, "qqq zzz xxx jjj"], index=["a", "b"])
    assert classifier.predict(texts).tolist() == [1, None]
    assert classifier.score(texts, [1, 0]) == 0.5
    frame = textmill.load(classifier.export(tmp_path)).predict_frame(texts)
    assert list(frame) == ["label", "withheld", "confidence", "score_0", "score_1", "familiarity"]
    assert frame["label"].to_dict() == {"a": 1, "b": None}
    assert frame["withheld"]["b"] == "unfamiliar"
    np.testing.assert_allclose(frame["score_1"], classifier.predict_proba(texts)[:, 1], atol=1e-6)

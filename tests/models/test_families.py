"""The contract that every family keeps, and agreement with scikit-learn where it has the model."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from tests.corpus import TOPICS, corpus
from tests.training.searching import dataset_of, tune
from textmill import parts
from textmill.errors import UnavailableError
from textmill.evaluation.scoring import predict_labelled
from textmill.features.ngrams import Ngrams
from textmill.models.base import Problem
from textmill.models.model import Model
from textmill.models.solver import solve
from textmill.neural import hub
from textmill.neural.checkpoint import SAFETENSORS, find_checkpoint
from textmill.training.families import FAMILIES

QUICK = {
    "lstm": {"units": 16, "epochs": 6, "learning_rate": 0.02},
    "fine_tuned": {"encoder": hub.ENGLISH, "epochs": 1},
    "gaussian_nb": {"smoothing": 0.3},
}
# A network takes seconds to start, and tests/neural trains each on the other kinds of label.
CASES = [
    (name, kind)
    for name, family in FAMILIES.items()
    for kind in (["classes"] if family.reads_text else ["binary", "classes", "labels"])
]
ODD_TEXTS = ["", " ", "null", "😀😀", "a b c", "two\nlines", "我喜欢", "x" * 5_000]


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_contract(name, kind, tmp_path):
    if name == "fine_tuned":
        try:
            find_checkpoint(hub.ENGLISH, (SAFETENSORS,))
        except UnavailableError as error:
            pytest.skip(str(error))
    frame, label = corpus(500, TOPICS[:2] if kind == "binary" else TOPICS, vocabulary=8), ["label"]
    if kind == "labels":
        frame, label = frame.assign(**{topic: frame.label == topic for topic in TOPICS}), TOPICS
    search = {
        "model": name,
        "chars": None,
        "words": "1",
        "weighting": "counts",
        "nb_weight": 0,
        **QUICK.get(name, {}),
    }
    tuned, split = tune(frame, label=list(label), search=search, trials=1)
    model = tuned.chosen.model

    auc = predict_labelled(model, split.held_out, None).score("roc_auc")
    assert (auc == 0.5) if name == "majority" else (auc > 0.85), auc

    texts = ODD_TEXTS + frame.text[:20].tolist()
    together = model.predict_proba(texts)
    assert together.shape == (len(texts), len(model.classes))
    assert ((together >= 0) & (together <= 1)).all()
    if kind != "labels":
        np.testing.assert_allclose(together.sum(axis=1), 1)
    alone = np.vstack([model.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(alone, together, atol=1e-5)

    parts.save(model, tmp_path / "saved")
    assert {file.suffix for file in (tmp_path / "saved").iterdir()} <= {".json", ".npy", ".bin"}
    loaded = parts.load(Model, tmp_path / "saved")
    np.testing.assert_array_equal(loaded.predict_proba(texts), together)
    (answer,) = loaded.answers(loaded.inputs.batch(texts[-1:]), explain=True)
    terms = {reason["term"] for reason in answer["explanation"]}
    assert terms <= set(texts[-1].split())
    assert bool(terms) == (name != "majority")


@pytest.fixture(scope="module")
def problem():
    data = dataset_of(corpus(400, topics=tuple("abcdefghij"), vocabulary=10))
    block = Ngrams().fit(Ngrams().extract(data.batch))
    weights = np.resize([1.0, 0.5, 3.0, 0.0], 400)
    return Problem(block.transform(data.batch), data.targets, False, np.ones(10), 0, weights)


@pytest.mark.parametrize("classes", [2, 10])  # the solver's loops differ for few and for many
@pytest.mark.parametrize(
    ("logistic", "theirs"),
    [
        (False, LinearSVC(C=2, tol=1e-6)),
        (True, LogisticRegression(C=2, solver="liblinear", tol=1e-6)),
    ],
)
def test_the_solver_finds_liblinears_optimum(problem, classes, logistic, theirs):
    targets, costs = problem.targets[:, :classes], np.full((2, classes), 2.0)
    weights, intercepts = solve(
        problem.features,
        targets,
        costs,
        row_weights=problem.row_weights,
        logistic=logistic,
        seed=0,
        tolerance=1e-5,
    )
    for label in range(classes):
        theirs.fit(problem.features.toarray(), targets[:, label], problem.row_weights)
        np.testing.assert_allclose(weights[:, label], theirs.coef_[0], atol=5e-3)
        np.testing.assert_allclose(intercepts[label], theirs.intercept_[0], atol=5e-3)


def test_sparse_gaussian_naive_bayes_agrees_with_the_dense_one(problem):
    dense = problem.features.toarray().astype(float)
    theirs = GaussianNB(var_smoothing=0.01).fit(dense, problem.targets.argmax(axis=1))
    ours = FAMILIES["gaussian_nb"].fit(problem, smoothing=0.01).log_densities([problem.features])
    np.testing.assert_allclose(
        ours - np.log(len(dense)), theirs.predict_joint_log_proba(dense), rtol=1e-3, atol=0.05
    )

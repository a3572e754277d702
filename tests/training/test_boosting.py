import numpy as np
import pandas as pd
import pytest

from tests.corpus import corpus
from tests.training.searching import dataset_of, job_of, tune
from textmill.data.dataset import Dataset
from textmill.errors import InputError
from textmill.evaluation.scoring import predict_labelled

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize("search", [{}, {"model": "gaussian_nb", "k": 50}])
def test_trees_find_an_interaction_of_columns(search):
    random = np.random.default_rng(0)
    frame = corpus(1500).assign(
        size=random.integers(0, 100, 1500), plan=random.choice(["a", "b"], 1500)
    )
    frame["label"] = (frame["size"] > 50) ^ (frame.plan == "a")
    tuned, split = tune(frame, trials=2, feature=["size", "plan"], search=search)
    model = tuned.chosen.model
    assert predict_labelled(model, split.held_out, None).score("accuracy") > 0.95
    gappy = pd.DataFrame({"plan": ["new", "b"], "extra": 1, "size": [None, 90], "text": "x"})
    answers = model.answers(model.inputs.batch(gappy), explain=True)
    assert answers[1]["label"] == "True"
    assert "column" in answers[1]["explanation"][0]
    assert len(model.predict(["a bare text"])) == 1
    with pytest.raises(InputError, match="needs the column 'size'"):
        model.predict(gappy.drop(columns="size"))


def test_trees_use_one_thread_and_stop_at_the_deadline():
    random = np.random.default_rng(0)
    frame = corpus(1000).assign(size=random.integers(0, 100, 1000))
    frame["label"] = frame["size"] // 10 % 2

    def trees(**limits):
        tuned, _ = tune(frame, feature=["size"], search={"chars": None}, **limits)
        scorer = tuned.contenders[-1].model.scorer
        return getattr(scorer, "members", [scorer])[0].trees.models[0].decode()

    unhurried, hurried = trees(trials=1), trees(budget=0.001)
    assert unhurried.count("Tree=") > hurried.count("Tree=") == 50
    assert "[num_threads: 1]" in unhurried


def test_trees_learn_several_labels_from_the_text_a_list_and_an_interaction():
    random = np.random.default_rng(0)
    tags = [random.choice(["red", "old", "big", "new"], 2, replace=False) for _ in range(1500)]
    frame = corpus(1500).assign(
        size=random.integers(0, 100, 1500), tags=[str(each.tolist()) for each in tags]
    )
    labels = {
        "billing": frame.pop("label") == "billing",
        "red": frame.tags.str.contains("red"),
        "middling": frame["size"].between(30, 70),
    }
    frame = frame.assign(**labels)
    tuned, split = tune(frame, trials=2, label=list(labels), feature=["size", "tags"])
    assert "trees" in tuned.chosen.name
    assert predict_labelled(tuned.chosen.model, split.held_out, None).score("macro_f1") > 0.9


def test_trees_learn_from_how_far_a_row_is_from_a_rules_threshold(monkeypatch):
    random = np.random.default_rng(0)
    words = random.integers(0, 150, (2500, 6))
    size = random.uniform(-1, 1, 2500)
    appeal = random.normal(size=150)[words].sum(axis=1) - 6 * size**2
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    frame = pd.DataFrame({"text": texts, "size": size, "likes": np.exp(appeal / 2)})

    def loss():
        job = {"label_rule": "likes > 2", "feature": ["size"], "metric": "log_loss"}
        tuned, _ = tune(frame, trials=2, search={"words": "1", "chars": None}, **job)
        return tuned.chosen.validation_score

    graded = loss()
    monkeypatch.setattr(Dataset, "soft_labels", lambda *_: None)
    assert graded < 0.9 * loss()


def soft_labels(likes, rule, **settings):
    job = job_of(label_rule=rule, **settings)
    data = dataset_of(pd.DataFrame({"text": "a post", "likes": likes}), job)
    return data.soft_labels(job), data.targets


@pytest.mark.parametrize("rule", ["likes > 50", "likes <= 50", "50 < likes", "1 / likes < 0.02"])
@pytest.mark.parametrize("names", [{}, {"0": "rare", "1": "common"}])
def test_grades_follow_the_rule_and_agree_with_the_labels(rule, names):
    graded, targets = soft_labels([0, 3, 49, 50, 51, 90, 1e12], rule, class_names=names)
    np.testing.assert_array_equal(graded > 0.5, targets[:, 1])
    assert abs(np.sign(np.diff(graded)).sum()) == 6


@pytest.mark.parametrize("rule", ["likes == 3", "1 < likes < 9", "likes > 1 or likes < 0"])
def test_only_one_inequality_gives_grades(rule):
    assert soft_labels([0, 3, 49], rule)[0] is None

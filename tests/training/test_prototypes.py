import random

import numpy as np
import pandas as pd
import pytest

from tests.neural.tiny import tiny_encoder
from tests.training.searching import tune
from textmill import parts
from textmill.models.model import Model
from textmill.training.presets import PRESETS
from textmill.training.prototypes import add_prototypes


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))
    encoder = tiny_encoder(tmp_path / "encoder")
    return {"preset": "balanced", "trials": 2, "encoder": encoder, "search": {"chars": None}}


def topics(rows, seed=0):
    """Each class is many topics, which no hyperplane parts. A topic is a word's main letter."""
    pick, records = random.Random(seed), []
    for _ in range(rows):
        topic = pick.randrange(26)
        letters = [chr(97 + topic)] * 30 + pick.choices("abcdefghijklmnopqrstuvwxyz", k=4)
        records.append(("".join(pick.sample(letters, len(letters))), f"class {topic % 2}"))
    return pd.DataFrame(records, columns=["text", "label"])


def test_prototypes_learn_classes_that_are_made_of_many_topics(job, tmp_path, monkeypatch):
    tuned, _ = tune(topics(700), **job)
    assert "nearest-prototype" in tuned.description
    parts.save(tuned.chosen.model, tmp_path / "saved")
    model, unseen = parts.load(Model, tmp_path / "saved"), topics(200, seed=1)
    alone = [model.predict_proba([text])[0] for text in unseen["text"][:20]]
    np.testing.assert_allclose(alone, model.predict_proba(unseen)[:20], atol=1e-4)

    stages = [stage for stage in PRESETS["balanced"] if stage is not add_prototypes]
    monkeypatch.setitem(PRESETS, "balanced", stages)
    linear = tune(topics(700), **job)[0].chosen.model
    ours, theirs = ((each.predict(unseen) == unseen["label"]).mean() for each in (model, linear))
    assert ours > 0.9 > 0.8 > theirs


def test_a_class_that_is_too_small_for_a_prototype_is_not_shut_out(job):
    rare = pd.DataFrame({"text": ["abab", "baba", "abba"], "label": "rare"})
    tuned, _ = tune(pd.concat([topics(700), rare], ignore_index=True), **job)
    assert not any(p.kind == "prototypes" for c in tuned.contenders for p in parts.walk(c.model))

import itertools
import time

import numpy as np
import pytest

from tests.corpus import corpus
from tests.neural.tiny import tiny_encoder
from tests.training.searching import tune


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))


def test_trials_with_no_budget_give_the_same_model_however_slow_the_machine(tmp_path, monkeypatch):
    rows = corpus(500).assign(size=np.arange(500) % 7)
    job = {"preset": "balanced", "trials": 6, "feature": ["size"]}
    job["encoder"] = tiny_encoder(tmp_path / "encoder")
    quick, _ = tune(rows, **job)
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "with no cached vectors"))
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", itertools.count(0, 3600).__next__)
        slow, _ = tune(rows, **job)

    def outline(tuned):
        trials = [(trial.state, trial.score, trial.settings) for trial in tuned.trials]
        return trials, [(each.name, each.validation_score) for each in tuned.contenders]

    assert len(quick.contenders) == 5
    assert outline(slow) == outline(quick)
    np.testing.assert_array_equal(*(t.chosen.model.predict_proba(rows) for t in (slow, quick)))

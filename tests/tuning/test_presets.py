import os
import socket

import pandas as pd
import pytest

from tests.commands import run, run_process
from tests.models_by_hand import SAMPLE
from tests.tuning.searching import tune
from textmill.errors import UnavailableError
from textmill.neural import hub

ROWS = pd.read_csv(SAMPLE)


pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(autouse=True)
def _only_the_smallest_encoder_can_be_had(monkeypatch):
    monkeypatch.setattr(hub, "DEEP_ENGLISH", "neither a folder nor a model")
    try:
        hub.open_encoder(hub.ENGLISH)
    except UnavailableError as error:
        pytest.skip(str(error))


def test_balanced_takes_the_encoder_where_validation_favours_it():
    tuned, _ = tune(ROWS, preset="balanced", trials=4)
    assert not tuned.notes
    sparse, encoder = tuned.contenders
    assert len(tuned.trials) == 4
    assert encoder.chosen
    assert encoder.validation_score > sparse.validation_score + 0.03
    assert encoder.megabytes > sparse.megabytes


def test_a_latency_limit_leaves_the_encoder_out():
    tuned, _ = tune(ROWS, preset="balanced", trials=2, max_latency_ms=0.01)
    assert [each.name for each in tuned.contenders] == ["sparse"]
    assert "is left out" in tuned.notes[0]


@pytest.mark.integration
def test_best_also_fine_tunes():
    tuned, _ = tune(ROWS[:200], preset="best", trials=4, budget=75, encoder=hub.ENGLISH)
    assert [each.name for each in tuned.contenders] == ["sparse", "encoder", "fine-tuned"]
    assert tuned.trials[-1].curves["loss"]
    assert tuned.chosen.validation_score == max(each.validation_score for each in tuned.contenders)


def test_with_no_network_it_goes_on_as_fast_and_tries_again_next_time(project):
    train = ("train", SAMPLE, "--trials", 2, "--json")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HOME": str(project / "hub"),
            "TEXTMILL_CACHE": str(project / "cache"),
        }
        first, second = (run_process(*train, env=offline) for _ in range(2))
    assert (first.json["promoted"], first.json["trials"]) == (True, 2)
    assert "Going on without a pretrained model" in first.err
    assert second.json["version"] is None
    assert [each["name"] for each in run(*train).json["standings"]] == ["sparse", "encoder"]

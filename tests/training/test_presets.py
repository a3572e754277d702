import os
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from huggingface_hub import HfApi

from tests.commands import run, run_process
from tests.flows.scheduled import until
from tests.models_by_hand import SAMPLE
from tests.neural.samples import model_folder
from tests.training.searching import tune
from textmill.errors import UnavailableError
from textmill.evaluation.scoring import predict_labelled
from textmill.neural import hub
from textmill.neural.checkpoint import SAFETENSORS, find_checkpoint
from textmill.training import scarcity

ROWS = pd.read_csv(SAMPLE)


pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(autouse=True)
def _only_the_smallest_encoder_can_be_had(monkeypatch):
    monkeypatch.setattr(hub, "MEDIUM_ENGLISH", "neither a folder nor a model")
    monkeypatch.setattr(hub, "LARGE_ENGLISH", "no more a folder or a model")
    try:
        hub.open_encoder(hub.ENGLISH)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _the_sample_counts_as_many_labels(monkeypatch):
    monkeypatch.setattr(scarcity, "FEW_ROWS", 0)


@pytest.fixture
def _no_hub(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = HfApi(f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr("huggingface_hub.model_info", offline.model_info)
        yield


def test_balanced_takes_the_encoder_where_validation_favours_it():
    tuned, _ = tune(ROWS, preset="balanced", trials=4)
    assert not tuned.notes
    sparse, encoder = tuned.contenders
    assert len(tuned.trials) == 4
    assert encoder.chosen
    assert encoder.validation_score > sparse.validation_score + 0.03
    assert encoder.megabytes > sparse.megabytes
    assert tuned.settings["pretrained"] == f"{hub.ENGLISH}@{hub.open_encoder(hub.ENGLISH).revision}"


@pytest.mark.usefixtures("_no_hub")
def test_a_stand_in_is_noted_when_the_network_is_to_blame(monkeypatch):
    monkeypatch.setattr(hub, "MEDIUM_ENGLISH", "never/fetched")
    tuned, _ = tune(ROWS, preset="balanced", trials=2)
    assert [each.name for each in tuned.contenders] == ["sparse", "encoder"]
    assert len(tuned.notes) == 1 and "never/fetched is not on this machine" in tuned.notes[0]
    assert tuned.unreachable == {"encoder": "never/fetched"}


def test_a_latency_limit_leaves_the_encoder_out():
    tuned, _ = tune(ROWS, preset="balanced", trials=2, max_latency_ms=0.01)
    assert [each.name for each in tuned.contenders] == ["sparse"]
    assert "is left out" in tuned.notes[0]


@pytest.mark.integration
def test_best_also_fine_tunes_a_model_that_can_be_had():
    tuned, _ = tune(ROWS[:200], preset="best", trials=4, budget=75)
    assert not tuned.notes
    assert tuned.trials[-1].settings["encoder"] == hub.ENGLISH
    assert [each.name for each in tuned.contenders] == ["sparse", "encoder", "fine-tuned"]
    assert tuned.trials[-1].curves["loss"]
    assert tuned.chosen.validation_score == max(each.validation_score for each in tuned.contenders)


@pytest.mark.integration
def test_a_network_that_helps_is_joined_by_one_that_holds_other_rows_out(tmp_path):
    checkpoint = find_checkpoint(hub.ENGLISH, (SAFETENSORS,))
    folder = model_folder(checkpoint, tmp_path / "model", num_hidden_layers=1)
    feeble = {"k": 5, "encoder_weight": 0}
    tuned, split = tune(ROWS, preset="best", budget=300, encoder=folder, search=feeble)
    assert tuned.description.startswith("two fine-tuned encoders")
    assert [each.variant for each in tuned.trials[-3:]] == ["encoder", "fine-tuned", "fine-tuned"]
    assert tuned.settings["pretrained"].startswith(f"{folder}@")
    folds = split.folding.folds()
    rows = np.concatenate([fold.validation for fold in folds[:2]])
    assert sorted(tuned.out_of_fold_rows) == sorted(rows)
    accuracy = predict_labelled(tuned.chosen.model, split.held_out, None).score("accuracy")
    assert accuracy > tuned.contenders[0].validation_score + 0.3


@pytest.mark.integration
def test_a_fine_tuning_that_is_killed_leaves_the_other_models():
    def kill_the_trainer():
        def trainers():
            children = psutil.Process().children()
            return [each for each in children if "neural.child" in " ".join(each.cmdline())]

        until(trainers)[0].kill()

    with ThreadPoolExecutor(1) as thread:
        killing = thread.submit(kill_the_trainer)
        tuned, _ = tune(ROWS, preset="best", trials=3)
        killing.result()
    assert [each.name for each in tuned.contenders] == ["sparse", "encoder"]
    assert "Did memory run out?" in tuned.notes[0]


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


@pytest.mark.usefixtures("_no_hub")
def test_weights_to_fine_tune_that_are_still_out_of_reach_cause_no_retraining(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "no-downloads")
    train = ("train", SAMPLE, "--preset", "best", "--trials", 3, "--json")
    first, second = (run(*train) for _ in range(2))
    assert "Going on without fine-tuning" in first.err
    assert [each["name"] for each in first.json["standings"]] == ["sparse", "encoder"]
    assert second.json["version"] is None

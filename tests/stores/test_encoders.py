"""Models with an encoder that an earlier release saved. Never rewrite an archive to pass these."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.neural.tiny import tiny_encoder
from textmill import parts
from textmill.models.model import Model
from textmill.neural.hub import open_encoder

TOLERANCE = 2e-3  # on another processor, a few 8-bit values may round the other way


@pytest.fixture(params=range(1, parts.FORMAT_VERSION + 1))
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}-encoders.tar.xz")) as file:
        file.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "answers.json").read_text())


@pytest.mark.parametrize("name", ["frozen", "fine-tuned"])
def test_it_answers_as_it_did(stored, tmp_path, name):
    expected = stored["probabilities"][name]
    assert np.ptp(expected, axis=0).min() > 20 * TOLERANCE, "or any model would pass"
    answers = parts.load(Model, tmp_path / name).predict_proba(stored["texts"])
    np.testing.assert_allclose(answers, expected, atol=TOLERANCE)


def test_an_encoder_built_today_can_take_the_stored_ones_place(stored, tmp_path, monkeypatch):
    """So the vectors that an earlier release cached under this revision are still right."""
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))
    built = open_encoder(tiny_encoder(tmp_path / "encoder"))
    model = parts.load(Model, tmp_path / "frozen")
    *ngrams, old = model.scorer.blocks
    assert built.revision == old.revision
    blocks = [*ngrams, replace(built, centre_=old.centre_, gain_=old.gain_)]
    parts.save(replace(model, scorer=replace(model.scorer, blocks=blocks)), tmp_path / "rebuilt")
    answers = parts.load(Model, tmp_path / "rebuilt").predict_proba(stored["texts"])
    np.testing.assert_allclose(answers, stored["probabilities"]["frozen"], atol=TOLERANCE)

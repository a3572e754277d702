"""Familiarity in a model that answers in stages."""

from dataclasses import replace

import numpy as np
import pytest

from tests.corpus import corpus
from tests.neural.tiny import WIDTH, tiny_encoder
from tests.training.searching import tune
from textmill import parts
from textmill.data.batch import Batch
from textmill.models.calibration import Calibration
from textmill.models.familiarity import Clusters
from textmill.models.linear import Linear
from textmill.models.model import Model
from textmill.models.staged import Staged, margins
from textmill.neural import hub
from textmill.neural.encoder import Encoder
from textmill.training.familiarity import class_centres, fit_familiarity


def staged_model(folder):
    """Half of the texts reach its encoder, which has no weight in the scores."""
    found, split = tune(corpus(1500), trials=1)
    model, encoder = found.chosen.model, hub.open_encoder(tiny_encoder(folder / "encoder"))
    vectors = encoder.extract(split.train.batch)
    encoder, first = encoder.fit(vectors), model.scorer
    head = Linear(np.pad(first.head.weights, [(0, WIDTH), (0, 0)]), first.head.intercepts)
    second = replace(first, blocks=[*first.blocks, encoder], head=head)
    leads = margins(np.log(found.out_of_fold.probabilities), model.rule)
    threshold, rows = float(np.median(leads)), found.out_of_fold_rows
    familiarity, _ = fit_familiarity(
        split, rows, found.out_of_fold, encoder.encode(vectors), leads < threshold
    )
    model = replace(
        model,
        scorer=Staged([first, second], [model.calibration] * 2, [threshold], model.rule),
        calibration=Calibration(np.ones(1), np.zeros(3), False),
        familiarity=familiarity,
    )
    parts.save(model, folder / "model")
    return parts.load(Model, folder / "model")


def test_one_scale_holds_and_no_text_is_encoded_without_need(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))
    model, batch = staged_model(tmp_path), Batch(corpus(1000, seed=1).text.tolist())
    encoded, vectors_of = [], Encoder._vectors
    monkeypatch.setattr(
        Encoder, "_vectors", lambda self, texts: encoded.extend(texts) or vectors_of(self, texts)
    )
    familiarity = model.classify(batch).familiarity
    assert np.quantile(familiarity, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.1)
    assert sorted(encoded) == sorted(np.array(batch.texts)[model.is_hard(batch)])
    assert 300 < len(encoded) < 600


def test_no_centre_is_a_single_texts_vector():
    vectors = np.random.default_rng(0).normal(size=(100, 8))
    vectors[10] += 50  # k-means would give it a cluster of its own
    labels = np.r_[0, 1, 1, [2] * 97]
    centres, classes = class_centres(vectors, labels)
    assert Clusters(centres).distances(vectors).min() > 0.5 and set(classes) == {2}
    assert not len(class_centres(vectors[:3], labels[:3])[0])

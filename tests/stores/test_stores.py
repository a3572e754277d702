"""What an earlier release stored opens whole. Never rewrite an archive to make these pass."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import textmill
from tests.commands import run
from tests.corpus import corpus
from textmill.api import open_registry
from textmill.parts import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, project):
    with tarfile.open(Path(__file__).with_name(f"format-{request.param}.tar.xz")) as archive:
        archive.extractall(project, filter="data")
    return json.loads((project / "answers.json").read_text())


def test_every_model_answers_as_it_did(stored):
    questions = pd.DataFrame(stored["questions"])
    for reference, answers in stored["answers"].items():
        model = textmill.load(reference)
        assert np.asarray(model.classes_).tolist() == answers["classes"]
        np.testing.assert_allclose(
            model.predict_proba(questions), answers["probabilities"], atol=1e-4, err_msg=reference
        )


def test_its_history_goes_on(stored):
    assert [each["promoted"] for each in run("models", "ngrams", "--json").json] == [True, True]
    known = run("drift", "ngrams", "rows.csv", "--json").json
    assert known["known_rows"] == known["rows"] == 600
    corpus(300, ["hotels", "flights"]).to_csv("other.csv", index=False)
    assert run("drift", "ngrams", "other.csv", "--json").json["drifted"]

    assert run("rollback", "ngrams").status == 0
    assert open_registry().champion("ngrams").number == 1
    assert run("promote", "ngrams", 2).status == 0

    settings = {"text": "text", "label": "label", "preset": "fast", "trials": 1}
    assert textmill.train("rows.csv", name="ngrams", **settings).version == 3
    tags = open_registry().resolve("ngrams/3").tags
    assert (tags["rows_added"], tags["rows_removed"], tags["rows_relabelled"]) == ("0", "0", "0")
    assert "gain_interval" in tags, "it met the stored champion on rows that neither learned"

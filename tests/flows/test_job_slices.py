import json
from pathlib import Path

import pytest

import textmill
from tests.corpus import corpus
from textmill.api import open_registry

# Were it not a slice, `category` would be taken for the label.
ROWS = corpus(300).rename(columns={"label": "queue"}).assign(category=["mail", "", "../a?"] * 100)


def test_a_jobs_slices_are_in_its_mlflow_run(project):
    result = textmill.train(ROWS, name="m", slices="category", preset="fast", trials=1)
    assert result.read.label == ["queue"]
    (logged,) = json.loads(Path(result.report).with_name("scores.json").read_text())["slices"]
    groups = {group["value"]: group for group in logged["groups"]}
    assert set(groups) == set(ROWS.category)
    assert sum(group["rows"] for group in groups.values()) == result.scored_rows
    with open_registry().store.client() as client:
        metrics = client.get_run(result.run_id).data.metrics
    assert sum(key.startswith("slice/category/") for key in metrics) == 3
    assert metrics["slice_low/category/mail"] == groups["mail"]["low"]


def test_a_test_file_without_the_column_is_refused_before_training(project):
    with pytest.raises(textmill.InputError, match="no column 'category'"):
        textmill.train(ROWS, name="m", slices="category", test=ROWS.drop(columns="category"))

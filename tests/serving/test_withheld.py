# ruff: noqa: F811
"""The sample, trained to withhold, behind each way of serving it."""

import mlflow
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser import page  # noqa: F401
from tests.models_by_hand import SAMPLE
from tests.serving.conftest import use_store
from tests.serving.running import register, running
from tests.training.searching import tune
from textmill.api import open_registry

RECIPE = "Mix the flour, sugar and butter, and bake until golden."
TEXTS = [RECIPE, "I was charged twice for my order"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_store(patch, tmp_path_factory.mktemp("store"))
        found, _ = tune(pd.read_csv(SAMPLE), trials=1, reject_unfamiliar=0.05)
        registry = open_registry()
        version = register(registry, "support", found.chosen.model)
        with running(registry, ["support"]) as server:
            yield server, version


def test_http_and_mlflow_give_a_recipe_no_label(served):
    server, version = served
    recipe, ordinary = answers = server.predict(texts=TEXTS).json()["predictions"]
    assert (recipe["label"], recipe["withheld"], len(recipe["scores"])) == (None, "unfamiliar", 6)
    assert ordinary["label"] == "billing"
    assert recipe["familiarity"] < 0.05 < ordinary["familiarity"]
    assert server.metric("abstentions_total") >= 1
    assert server.http.post("/invocations", json={"inputs": TEXTS}).json()["predictions"] == answers
    assert mlflow.pyfunc.load_model(version.source).predict(TEXTS) == answers


def test_the_page_says_why_there_is_no_answer(served, page):
    page.goto(served[0].url)
    page.locator("textarea").fill(RECIPE)
    expect(page.locator("#labels")).to_contain_text("unlike the training texts", timeout=20_000)
    expect(page.locator("#familiarity")).to_contain_text("% of ordinary texts")
    expect(page.locator(".score.given")).to_have_count(0)

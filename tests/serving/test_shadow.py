import pandas as pd
import psutil
import pytest

import textmill
from tests.commands import run
from tests.corpus import corpus
from tests.flows.scheduled import have_ended
from tests.monitoring.served import register
from tests.serving.conftest import use_store
from tests.serving.running import eventually, running
from textmill.api import open_registry
from textmill.serving import shadow as shadowing
from textmill.serving.requests import Options, PredictRequest
from textmill.serving.shadow_scorer import ShadowScorer
from textmill.serving.watcher import LoadedModel
from textmill.store.shadow_records import read_record

TRAINING, TRAFFIC = corpus(400), corpus(120, seed=1)
TEXTS = TRAFFIC["text"].tolist()


@pytest.fixture
def registry(tmp_path, monkeypatch):
    use_store(monkeypatch, tmp_path / "store")
    register("m", TRAINING[:40], metric="accuracy")
    register("m", TRAINING, promote=False, metric="accuracy")
    return open_registry()


def offer(shadow, registry, texts, min_confidence=0.0):
    version = registry.resolve("m")
    model = registry.load(version)
    answers = model.answers(model.inputs.batch(texts), min_confidence=min_confidence)
    request = PredictRequest("texts", texts, Options(min_confidence=min_confidence))
    shadow.offer(LoadedModel(version, model, True), request, answers)


def test_compare_reports_on_what_a_real_server_shadowed(registry, tmp_path):
    assert "has not shadowed" in run("compare", "m", "m@challenger").err
    assert "the same version" in run("compare", "m", "m@champion").err
    log = tmp_path / "log.jsonl"
    with running(
        registry, ["m"], prediction_log=log, check_share=1, shadow="m@challenger"
    ) as server:
        answers = server.predict(texts=TEXTS).json()["predictions"]
        labels = [{"id": a["id"], "label": b} for a, b in zip(answers, TRAFFIC.label, strict=True)]
        server.http.post("/feedback", json={"feedback": labels}).raise_for_status()
        eventually(lambda: read_record([log], "m/1", "m/2"), 180)
        children = psutil.Process(server.process.pid).children()
        assert 19 in [each.nice() for each in children]
        server.process.kill()
        eventually(lambda: have_ended(children), 180)

    first, second = (textmill.load(each).predict(TEXTS) for each in ("m/1", "m/2"))
    assert [each["label"] for each in answers] == first.tolist()
    result = run("compare", "m@challenger", "m", "--json", "--output", tmp_path / "out.csv").json
    assert (result["rows"], result["labelled_rows"], result["better"]) == (120, 120, "m/2")
    assert result["agreement"] == pytest.approx((first == second).mean())
    gain = (second == TRAFFIC.label).mean() - (first == TRAFFIC.label).mean()
    assert result["difference"] == pytest.approx(gain)
    assert result["first_latency_ms"] > 0 < result["second_latency_ms"]
    assert set(pd.read_csv(tmp_path / "out.csv")["text"]) == set(TRAFFIC.text[first != second])
    assert "Median time for a row" in run("compare", "m", "m@challenger").out


def test_rows_are_dropped_when_the_shadow_is_behind_and_no_text_is_kept(registry, monkeypatch):
    monkeypatch.setattr(shadowing, "MAX_WAITING_CHARACTERS", 100)
    shadow = shadowing.Shadow("m@challenger", None)
    offer(shadow, registry, TEXTS[:20])
    offer(shadow, registry, TEXTS[20:])
    ShadowScorer(registry, "m@challenger", None).score(shadow.take())
    result = run("compare", "m", "m@challenger", "--json").json
    assert (result["rows"], result["dropped_rows"], result["difference"]) == (20, 100, None)
    (file,) = (registry.store.home / "shadow").rglob("*.json")
    assert not any(text in file.read_text() for text in TEXTS)


def test_the_shadow_follows_its_alias_and_the_callers_min_confidence(registry):
    shadow, scorer = (
        shadowing.Shadow("m@challenger", None),
        ShadowScorer(registry, "m@challenger", None),
    )
    register("m", TRAINING[:40], promote=False)  # the same model as the champion
    offer(shadow, registry, TEXTS, min_confidence=0.999)
    scorer.score(shadow.take())
    record = read_record([], "m/1", "m/3")
    assert (record.rows, record.differing_rows) == (120, 0)

    registry.promote("m", 3, automatic=False)
    offer(shadow, registry, TEXTS)
    scorer.score(shadow.take())
    assert "idle" in scorer.status and read_record([], "m/3", "m/3") is None

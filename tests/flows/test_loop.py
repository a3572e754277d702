"""The whole loop, through a real server and the flow that the schedule runs."""

import pytest

from tests.corpus import corpus
from tests.flows.scheduled import JOB, export
from tests.serving.running import eventually, running
from tests.webhook import webhook
from textmill.api import open_registry
from textmill.orchestration.launch import run_flow
from textmill.promotion.tags import summary_of
from textmill.store.shadow_records import read_record

pytestmark = pytest.mark.integration


def label_traffic(server, rows):
    answers = server.predict(texts=rows["text"].tolist()).json()["predictions"]
    labels = [{"id": a["id"], "label": b} for a, b in zip(answers, rows["label"], strict=True)]
    server.http.post("/feedback", json={"feedback": labels}).raise_for_status()


def test_labels_lead_to_a_trial_and_the_trial_to_a_promotion(project):
    export(project, 150)
    registry, log = open_registry(), project / "log.jsonl"
    with webhook() as hook:
        (project / "job.yaml").write_text(f"{JOB}trial_rows: 100\nwebhook: {hook.url}\n")

        def retrain(**settings):
            return run_flow("retrain", "job.yaml", settings)

        assert retrain().promoted  # the first version has no trial
        options = {"prediction_log": log, "check_share": 1, "shadow": "tickets@challenger"}
        with running(registry, ["tickets"], **options) as server:
            assert retrain().version is None
            label_traffic(server, corpus(500, seed=1))
            assert retrain().waiting

            label_traffic(server, corpus(40, seed=2))
            eventually(lambda: read_record([log], "tickets/1", "tickets/2"), 180)
            assert "40 of the 100 labels" in retrain(min_score=0.99).reason
            assert len(registry.versions("tickets")) == 2
            assert "`min_score` is 99.0%" in hook.texts("score")[0]

            label_traffic(server, corpus(100, seed=3))
            retrain()
            eventually(lambda: server.predict(texts=[]).json()["version"] == 2)
    champion = summary_of(registry.champion("tickets"))
    assert champion.promoted and "passed its trial" in champion.reason
    assert "version 2 promoted. It passed its trial." in "".join(hook.texts("promotion"))

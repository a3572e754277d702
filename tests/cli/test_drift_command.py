import pandas as pd

from tests.commands import run
from tests.corpus import corpus


def test_drift_of_a_trained_model(project, monkeypatch):
    corpus(400).to_csv("tickets.csv", index=False)
    assert run("train", "tickets.csv", "--preset", "fast", "--trials", 1, "--json").json["promoted"]

    itself = run("drift", "tickets", "tickets.csv", "--json").json
    assert (itself["drifted"], itself["rows"], itself["known_rows"]) == (False, 400, 400)

    log = corpus(300, seed=1)[["text"]].assign(**{"textmill:label": "billing"})
    log.to_json("log.jsonl", orient="records", lines=True)
    steady = run("drift", "tickets/1", "log.jsonl", "--json").json
    assert (steady["name"], steady["version"], steady["compared_rows"]) == ("tickets", 1, 300)
    assert not steady["drifted"]

    later = corpus(300, topics=["billing"], seed=2)[["text"]] + " überfällig"
    later.to_csv("later.csv", index=False, encoding="latin-1")
    moved = run("drift", "tickets", "later.csv", "--encoding", "latin-1")
    assert moved.status == 0
    assert "tickets/1: Drift in 300 new texts" in moved.out
    assert "überfällig" in moved.out

    (project / "unused.jsonl").touch()
    assert run("drift", "tickets", "unus*.jsonl", "--json").json["reason"].startswith("Cannot tell")

    monkeypatch.setattr("textmill.monitoring.drift.LOG_ROWS", 300)
    for name, rows, month in [("served.1", corpus(3000, seed=3), 1), ("served", later, 2)]:
        logged = rows[["text"]].assign(**{"textmill:time": f"2025-0{month}-01T00:00:00.000+00:00"})
        logged.to_json(f"{name}.jsonl", orient="records", lines=True, force_ascii=False)
    newest = run("drift", "tickets", "served*.jsonl", "--encoding", "latin-1", "--json").json
    assert (newest["drifted"], newest["rows"]) == (True, 300)
    assert "überfällig" in [move["name"] for move in newest["rose"]]

    log.rename(columns={"text": "body"}).to_csv("renamed.csv", index=False)
    refused = run("drift", "tickets", "renamed.csv")
    assert refused.status == 2
    assert "'text'" in refused.err


def test_the_log_of_a_model_that_was_trained_on_a_log_is_known(project, monkeypatch):
    corpus(400).rename(columns={"text": "textmill:time"}).to_csv("odd.csv", index=False)
    flags = ["--text", "textmill:time", "--preset", "fast", "--trials", 1, "--json"]
    assert run("train", "odd.csv", *flags).json["promoted"]
    monkeypatch.setattr("textmill.monitoring.drift.LOG_ROWS", 100)
    texts = corpus(200, seed=1).text.tolist() + ["the newest request"] * 100
    log = pd.DataFrame({"textmill:time": texts, "textmill::time": [f"{n:03}" for n in range(300)]})
    log.to_json("log.jsonl", orient="records", lines=True)
    assert run("drift", "odd", "log.jsonl", "--json").json["compared_rows"] == 1

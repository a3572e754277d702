"""`train`, `inspect` and `evaluate` read an export in one way, and say how."""

import json
from pathlib import Path

from tests.commands import run
from tests.corpus import corpus

FAST = ("--preset", "fast", "--trials", "1")


def test_every_command_says_what_was_read_and_follows_the_champion(project):
    rows = corpus(150, vocabulary=5).rename(columns={"text": "body"})
    rows.loc[:29, "body"] += " and also something else"
    rows["title"], rows["note"] = rows["body"].str[:15], "x"
    rows.loc[:29, "label"] += "|other"
    rows.loc[140:148, ["body", "label"]] = [[f"only something else {n}", "other"] for n in range(9)]
    rows.loc[149, "label"] = ""
    rows.to_csv("tickets.csv", index=False)

    trained = run("train", "tickets.csv", *FAST, "--json")
    read = trained.json["read"]
    assert (read["text"], read["columns_left_out"]) == (["title", "body"], ["note"])
    assert (read["multilabel"], read["rows_left_out"]) == (True, {"not labelled yet": 1})
    assert sum(read["classes"].values()) == read["rows_used"] + 30 == 179
    assert "149 of 150" in trained.err
    report = Path(trained.json["report"])
    assert "149 of 150" in report.read_text(encoding="utf-8")
    assert json.loads(report.with_name("read.json").read_text(encoding="utf-8")) == read
    assert run("evaluate", "tickets", "tickets.csv", "--json").json["read"] == read

    # With one joined label, the cells alone no longer show how to read them.
    rows[29:].to_csv("later.csv", index=False)
    unsure = run("inspect", "later.csv")
    assert (unsure.status, "--label-separator" in unsure.err) == (2, True)
    assert run("inspect", "later.csv", "--name", "tickets", "--json").json["read"]["multilabel"]
    whole = run("inspect", "later.csv", "--label-separator", "none")
    assert "5, single-label" in whole.out

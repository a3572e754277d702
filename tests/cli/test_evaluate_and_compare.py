import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import textmill
from tests.commands import run
from tests.corpus import TOPICS, corpus
from tests.models_by_hand import fit_model
from tests.reports.by_hand import load
from textmill.api import open_registry
from textmill.data.lineage import Lineage
from textmill.models.withholding import Withholding
from textmill.store.tracking import start_run

ROWS = corpus(900)
TEST = ROWS[600:].assign(channel=["mail", "", "\x1b[2J[red]\nchat"] * 100)
WEAK, STRONG, CAREFUL, RENAMED, WIDER, MULTI = (f"m/{number}" for number in range(1, 7))


def register(frame, withholding=None, **keys):
    job, _, data, _ = load(frame, **keys)
    labels = data.labels if data.multilabel else [each[0] for each in data.labels]
    model = fit_model(data.table, labels, data.inputs)
    model = replace(model, withholding=withholding or Withholding())
    registry, lineage = open_registry(), Lineage.of(data, data, job.metric, None)
    with start_run(registry.store, "m", "training", {}) as training:
        registry.register("m", training.id, model, {lineage.kind: lineage}, {})


def with_lists(frame):
    tags = [json.dumps([row.label, *["long"][: len(row.text) > 75]]) for row in frame.itertuples()]
    return frame.assign(label=tags)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTMILL_HOME", str(tmp_path_factory.mktemp("store")))
        register(ROWS[:60])
        register(ROWS[:600])
        register(ROWS[:600], Withholding(min_confidence=0.9))
        register(ROWS[:600].rename(columns={"text": "body"}), class_names={"billing": "money"})
        register(corpus(300, (*TOPICS, "spam"), seed=1).assign(size=range(300)), feature="size")
        register(with_lists(ROWS[:300]))
        yield


@pytest.fixture(autouse=True)
def folder(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TEST.to_csv("test.csv", index=False)


def answers(version, frame=TEST):
    return textmill.load(version).predict(frame)


def test_each_group_gets_the_score_of_its_own_rows():
    result = run("evaluate", WEAK, "test.csv", "--by", "Channel", "--json").json
    assert result["low"] < result["score"] < result["high"]
    assert result["answered"] is None
    groups = result["slices"][0]["groups"]
    assert {group["value"] for group in groups} == set(TEST.channel)
    for group in groups:
        rows = TEST[TEST.channel == group["value"]]
        expected = f1_score(rows.label, answers(WEAK, rows), average="macro")
        assert group["low"] < group["score"] == pytest.approx(expected)


def test_the_terminal_shows_groups_as_text_and_not_too_many():
    output = run("evaluate", CAREFUL, "test.csv", "--by", "channel", "--by", "Text").out
    assert "(blank)" in output
    assert "[red]" in output
    assert "\x1b" not in output
    assert "the other 260" in output


def test_a_missing_group_column_is_an_error_that_lists_the_columns():
    output = run("evaluate", WEAK, "test.csv", "--by", "language")
    assert (output.status, output.out) == (2, "")
    assert "'language'" in output.err
    assert "'channel'" in output.err


def test_both_commands_give_the_precision_of_the_answers_that_a_user_gets():
    given = answers(CAREFUL)
    kept = pd.notna(given)
    answered = run("evaluate", CAREFUL, "test.csv", "--json").json["answered"]
    assert 0 < answered["share"] == kept.mean() < 1
    assert answered["low"] < answered["precision"] == (given == TEST.label)[kept].mean()
    result = run("compare", STRONG, CAREFUL, "test.csv", "--json", "--output", "d.csv").json
    assert result["second"]["answered"] == answered
    assert result["differing_rows"] == (~kept).sum()
    assert set(pd.read_csv("d.csv").second_withheld) == {"unsure"}
    assert "(withheld)" in run("compare", STRONG, CAREFUL, "test.csv").out


def test_compare_gives_paired_scores_and_writes_the_differing_rows():
    result = run("compare", WEAK, STRONG, "test.csv", "--output", "d.csv", "--json").json
    first, second = (run("evaluate", v, "test.csv", "--json").json["score"] for v in (WEAK, STRONG))
    assert (result["first"]["score"], result["second"]["score"]) == pytest.approx((first, second))
    assert 0 < result["low"] < result["difference"] == pytest.approx(second - first)
    backwards = run("compare", STRONG, WEAK, "test.csv", "--json").json
    assert result["better"] == backwards["better"] == STRONG
    assert backwards["high"] == pytest.approx(-result["low"])

    differs, written = answers(WEAK) != answers(STRONG), pd.read_csv("d.csv")
    assert result["agreement"] == pytest.approx(1 - differs.mean())
    assert written.text.tolist() == TEST.text[differs].tolist()
    assert written.row.tolist() == (np.flatnonzero(differs) + 2).tolist()
    assert written["first"].tolist() == answers(WEAK)[differs].tolist()
    assert (written.right == "second").equals(written.second == written.label)
    assert (written.right == "second").sum() == result["second"]["only_right"]


@pytest.mark.parametrize("labelled", [0, 5, 100])
def test_agreement_is_on_every_row_and_scores_on_the_labelled_ones(labelled):
    rows = TEST.assign(label=TEST.label[:labelled]) if labelled else TEST[["text"]]
    rows.to_csv("some.csv", index=False)
    result = run("compare", WEAK, STRONG, "some.csv", "--json").json
    assert result["agreement"] == pytest.approx((answers(WEAK) == answers(STRONG)).mean())
    assert result["labelled_rows"] == labelled
    assert (result["difference"] is None, result["low"] is None) == (not labelled, labelled < 20)
    assert "agree on" in run("compare", WEAK, STRONG, "some.csv").out


def test_a_file_of_plain_lines_needs_no_header():
    Path("lines.txt").write_text("\n".join(TEST.text))
    result = run("compare", WEAK, STRONG, "lines.txt", "--json").json
    assert result["differing_rows"] == (answers(WEAK) != answers(STRONG)).sum()


def test_a_label_column_that_is_asked_for_must_be_there():
    assert run("compare", WEAK, STRONG, "test.csv", "--label", "topic").status == 2


def test_compare_says_how_many_rows_each_version_learned():
    ROWS[:100].to_csv("seen.csv", index=False)
    output = run("compare", WEAK, STRONG, "seen.csv")
    assert f"{WEAK} learned from 60 of" in output.err
    assert f"{STRONG} learned from 100 of" in output.err


def test_a_renamed_class_or_text_column_is_no_difference():
    result = run("compare", STRONG, RENAMED, "test.csv", "--json").json
    assert result["agreement"] > 0.98
    assert min(result["first"]["score"], result["second"]["score"]) > 0.8
    assert result["better"] is None


def test_a_version_with_another_class_and_another_column():
    assert "no column 'size'" in run("compare", STRONG, WIDER, "test.csv").err
    corpus(90, ("spam", "billing"), seed=2).assign(size=1).to_csv("wide.csv", index=False)
    output = run("compare", STRONG, WIDER, "wide.csv", "--json")
    assert f"Only {WIDER} has the classes ['spam']" in output.err
    assert output.json["better"] == WIDER


def test_multi_label_answers_are_compared_as_sets():
    with_lists(TEST).to_csv("lists.csv", index=False)
    result = run("compare", MULTI, STRONG, "lists.csv", "--output", "d.jsonl", "--json").json
    alone = run("evaluate", MULTI, "lists.csv", "--json").json
    assert result["first"]["score"] == pytest.approx(alone["score"])
    written = pd.read_json("d.jsonl", lines=True)
    assert len(written) == result["differing_rows"] > 0
    assert all(row.first != [row.second] for row in written.itertuples())
    assert run("compare", MULTI, MULTI, "lists.csv", "--json").json["agreement"] == 1


@pytest.mark.parametrize("output", ["test.csv", "link.csv"])
def test_the_output_never_replaces_the_input(output):
    Path("link.csv").symlink_to("test.csv")
    before = Path("test.csv").read_bytes()
    refused = run("compare", WEAK, STRONG, "t*.csv", "--output", output)
    assert refused.status == 2
    assert "would overwrite an input" in refused.err
    assert Path("test.csv").read_bytes() == before

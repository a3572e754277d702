"""`textmill feedback`. These tests lie here to share the served models."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.commands import run
from textmill.api import open_registry
from textmill.config.reading import ReadOptions
from textmill.data.inputs import Inputs
from textmill.data.labels import Labelling
from textmill.feedback.database import LabelStore
from textmill.feedback.file_columns import ColumnFlags, Known
from textmill.feedback.files import read_label_file
from textmill.promotion import tags
from textmill.serving.job_tags import JobTags
from textmill.serving.metrics import Metrics
from textmill.serving.prediction_log import LogSettings, PredictionLog
from textmill.serving.watcher import AliasWatcher

TEXTS = {"T-1": "@bank where is my refund", "T-2": "=private words", "T-3": "'@quoted"}


@pytest.fixture
def stored(serving_registry, tmp_path, monkeypatch):
    """The labels of `support`, in a store of its own whose log holds TEXTS."""
    project = tmp_path / "project"
    skipped = shutil.ignore_patterns("labels.db*")
    shutil.copytree(serving_registry.store.home, project / "mlruns", ignore=skipped)
    monkeypatch.chdir(project)
    monkeypatch.delenv("TEXTMILL_HOME")
    registry, metrics = open_registry(), Metrics()
    watcher = AliasWatcher(registry, "support", metrics)
    settings = LogSettings(Path("seen.jsonl"))
    log = PredictionLog(settings, JobTags(registry, watcher), metrics.unlogged("support"))
    answers = [{"label": "account", "scores": {"account": 0.6}, "id": id} for id in TEXTS]
    log.add(watcher.loaded, [*TEXTS.values()], answers)
    log.flush()
    stored = LabelStore("support")
    stored.add_log(settings.path)
    return stored


def give(content, *flags, name="support"):
    Path("given.csv").write_text(content, encoding="utf-8")
    return run("feedback", name, "given.csv", "--json", *flags)


def contents(stored):
    return [(each.row.id, each.row.text, each.labels, each.origin) for each in stored.current()]


@pytest.mark.parametrize(
    "content",
    [
        "id,label\nT-1,billing\nT-2,\n",
        "Ticket ID;Answer\n T-1 ;Billing\nT-2;\n",
        "T-1,billing\nT-2,\n",
        "Right,Ticket\nbilling,T-1\n,T-2\n",
        "id,key,predicted,actual\n1,T-1,account,billing\n2,T-2,account,\n",
        "id,label,comment\nT-1,billing,the model was wrong again\nT-2,,not sure about it\n",
        "text,label,textmill:id\n'@bank where is my refund,billing,T-1\n'=private words,,T-2\n",
    ],
)
def test_an_id_finds_its_text_even_after_the_project_has_moved(stored, monkeypatch, content):
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    result = give(content).json
    assert (result["new"], result["blank"]) == (1, 1)
    assert contents(LabelStore("support")) == [("T-1", TEXTS["T-1"], ("billing",), "selected")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\nT-1,billing\nT-9,billing\n", "no row with the id 'T-9'"),
        ("id,label\nT-1,billing\nT-2,biling\n", "The nearest to 'biling' is 'billing'"),
        ("id,text,label\nT-1,other words,billing\n", "--id none"),
        ("text,label\nfine,billing\n,billing\n", "row 3, but no id and no text"),
        ("id,label,correct label\nT-1,account,billing\n", "in 'label' or in 'correct label'"),
        ("id,label,should be\nT-1,account,billing\n", "in 'label' or in 'should be'"),
        ("id,text,plan\nT-1,no label here,free\n", "Say which column holds the label"),
        ("id,text\nT-1,no label here\n", "Say which column holds the label"),
        ("id,label\nT-1,\n", "has a label yet"),
        ('id,label\nT-1,"[""billing"", ""account""]"\n', "is not one class"),
    ],
)
def test_a_fault_is_named_and_nothing_is_stored(stored, content, message):
    output = give(content)
    assert output.status == 2 and message in output.err
    assert stored.current() == []


def test_ids_that_pandas_wrote_as_floats_still_match(stored):
    give("id,text,label\n7,seven,billing\n")
    assert give("id,label\n7.0,account\n").json["changed"] == 1


def test_whole_rows_and_new_classes(stored):
    rows = "message,intent\nmy parcel is lost,lost\nwhere did it go,lost\n"
    assert "--yes" in give(rows).err
    result = give(rows, "--yes", "--sampled").json
    assert (result["new_classes"], result["sampled"]) == (["lost"], 2)
    result = give("text,label\nmy parcel is lost,account\nand another,LOST\n").json
    assert [result[key] for key in ("new", "changed", "sampled", "selected")] == [1, 1, 2, 1]


def test_a_multi_label_file_must_have_readable_features(stored):
    header = "text,time,plan,labels\n"
    assert "soon" in give(f"{header}a,soon,b,urgent\n", name="tickets").err
    assert "'time'" in give("text,labels\na,urgent\n", name="tickets").err
    assert give(f"{header}a,1,b,urgent; billing\na,2,a,[]\n", name="tickets").json["new"] == 2
    assert [each.labels for each in LabelStore("tickets").current()] == [("billing", "urgent"), ()]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.xlsx"])
def test_an_export_comes_back_as_it_was(stored, name):
    give("id,label\nT-1,billing\nT-2,account\n")
    give("text,label\n'@really quoted,billing\n- a dash,account\n", "--sampled")
    give("body,label\nin another column,billing\n")
    assert run("feedback", "support", "--output", name, "--json").json["rows"] == 5
    assert run("feedback", "support", name, "--json").json["unchanged"] == 5
    assert run("feedback", "copy", name, "--yes", "--json").json["new"] == 5
    assert contents(LabelStore("copy")) == contents(stored)


def test_the_history_can_be_exported_and_a_settled_doubt_is_recorded(stored):
    give("id,label\nT-1,billing\n")
    give("textmill:id,label,textmill:source\nT-1,account,doubts\n")
    assert run("feedback", "support", "--output", "all.csv", "--history").status == 0
    written = pd.read_csv("all.csv")[["label", "textmill:source"]].to_numpy().tolist()
    assert written == [["billing", "file"], ["account", "doubts"]]


def test_doubts_can_be_settled_before_there_is_a_model(stored):
    header = "body,label,textmill:current,textmill:suggestion,textmill:id\n"
    assert give(f"{header}'@me a text,b,a,b,7\n", name="new").json["new_classes"] == []
    assert contents(LabelStore("new")) == [("7", "@me a text", ("b",), "selected")]


def test_no_output_overwrites_the_labels_or_the_log(stored):
    give("id,label\nT-1,billing\n")
    Path("link.csv").symlink_to("mlruns/labels.db")
    for command in (
        ["feedback", "support", "--output", "link.csv"],
        ["feedback", "support", "--output", "seen.jsonl"],
        ["predict", "support", "--input", "given.csv", "--output", "link.csv"],
    ):
        assert "would overwrite" in run(*command).err
    assert "database of labels" in run("serve", "support", "--prediction-log", "link.csv").err
    assert run("prune", "--keep-runs", 0, "--yes").status == 0
    assert len(stored.current()) == 1


def test_a_deleted_text_is_in_no_file(stored):
    def holding():
        files = (path for path in Path().rglob("*") if path.is_file())
        return {path.name for path in files if b"private words" in path.read_bytes()}

    for label in ("billing", "account"):
        give(f"id,label\nT-2,{label}\nT-3,{label}\n")
    assert holding() == {"labels.db", "seen.jsonl"}
    output = run("feedback", "support", "--delete", "T-2", "--delete", "T-9")
    assert output.status == 2 and "'T-9'" in output.err
    assert holding() == set()
    assert {each.row.id for each in stored.history()} == {"T-3"}
    assert stored.logs().find(TEXTS).keys() == {"T-1", "T-3"}
    assert len(pd.read_json("seen.jsonl", lines=True)) == 3


def test_a_name_that_is_mistyped_or_left_out_is_an_error(stored):
    names = open_registry().names()  # other files' tests add models to the store
    listed = f"It has: {', '.join(names)}."
    assert {"odd", "support"} <= set(names)
    assert listed in give("id,label\nT-1,billing\n", name="suport").err
    for name, message in (("suport", listed), ("given.csv", "NAME given.csv")):
        output = run("feedback", name)
        assert output.status == 2 and message in " ".join(output.err.split())


def test_an_export_does_not_replace_the_training_data(stored):
    give("id,label\nT-1,billing\n")
    with open_registry().store.client() as client:
        client.set_model_version_tag("support", "1", "data", "given.csv")
    assert "would overwrite" in run("feedback", "support", "--output", "given.csv").err


def test_the_group_is_logged_with_the_slices(stored):
    registry = open_registry()
    with registry.store.client() as client:
        client.set_model_version_tag("support", "1", tags.SLICES, '["plan"]')
        client.set_model_version_tag("support", "1", tags.GROUP, "customer")
    job = JobTags(registry, AliasWatcher(registry, "support", Metrics()))
    assert job.slices == ["plan", "customer"]


@pytest.mark.parametrize("content", ["id,labels\nT-1,a; b; c; d\n", "id,A,B,C,D\nT-1,1,1,1,1\n"])
def test_a_model_of_0_1_columns_takes_those_or_joined_classes(stored, content):
    Path("given.csv").write_text(content)
    labelling = Labelling([*"abcd"], multilabel=True)
    known = Known([*"abcd"], True, Inputs(["text"]), labelling, [], stored.logs())
    (read,) = read_label_file("given.csv", known, ColumnFlags(), ReadOptions()).feedback
    assert (read.id, read.labels) == ("T-1", tuple("abcd"))


def test_a_sheet_is_taken_back_although_its_ids_name_other_texts(stored):
    header = "text,label,textmill:suggestion,textmill:id\n"
    give(f"{header}first,billing,,7\n")
    second = f"{header}second,account,,7\nthird,account,,T-1\n"
    assert (give(second).json["new"], give(second).json["unchanged"]) == (2, 2)
    assert [each[1:3] for each in contents(stored)] == [
        ("first", ("billing",)),
        ("second", ("account",)),
        ("third", ("account",)),
    ]

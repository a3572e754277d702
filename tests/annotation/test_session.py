import threading

import httpx
import pandas as pd
import pytest

from tests.annotation.people import label_some, text_of, wait_for, wait_until_learned
from tests.corpus import TOPICS, corpus
from tests.neural.tiny import tiny_encoder
from textmill.annotation import session as session_module
from textmill.errors import InputError
from textmill.feedback.database import LabelStore
from textmill.feedback.records import NewLabel, Row
from textmill.neural import hub

ROWS = corpus(300, vocabulary=6)


def stored():
    return {each.row.text: each for each in LabelStore("tickets").current()}


def test_every_fifth_row_is_random_has_no_suggestion_and_gives_the_accuracy(start):
    session = start(ROWS[["text"]], TOPICS)
    tasks = label_some(session, ROWS, 50)

    random = [task["reason"] == "sampled" for task in tasks]
    assert random == [False, False, True, False, False] * 10
    assert [not task["suggestions"] for task in tasks] == random
    labels = stored()
    assert [labels[text_of(task)].origin == "sampled" for task in tasks] == random
    accuracy = wait_for(session, lambda progress: progress["accuracy"]["rows"] == 10)["accuracy"]
    assert 0.3 < accuracy["low"] < accuracy["score"] <= accuracy["high"]


def test_the_accuracy_is_not_that_of_rows_which_the_model_learned(start):
    unrelated = ROWS.assign(label=corpus(300, seed=1)["label"])
    session = start(ROWS[["text"]], TOPICS)
    rows = [Row.of({"text": text}, ["text"]) for text in ROWS["text"][:150]]
    labels = [
        NewLabel(r, (name,), "sampled") for r, name in zip(rows, unrelated["label"], strict=False)
    ]
    LabelStore("tickets").add(labels, "file")  # as another process would

    progress = wait_for(session, lambda progress: progress["accuracy"]["rows"] == 150)
    assert progress["accuracy"]["score"] < 0.5
    assert (progress["done"], progress["left"]) == (150, 150)


def test_two_people_never_have_the_same_text_and_undo_only_their_own(start):
    session = start(ROWS[["text"]].head(12), TOPICS)
    views, given = {name: session.next(name) for name in ("ann", "bo")}, {}
    while any(view["task"] for view in views.values()):
        for name, label in (("ann", "billing"), ("bo", "returns")):
            if task := views[name]["task"]:
                assert given.setdefault(text_of(task), label) == label
                views[name] = session.label(name, task["id"], [label])
    assert {text: each.labels[0] for text, each in stored().items()} == given
    assert len(given) == 12

    undone = text_of(session.undo("ann")["task"])
    assert given[undone] == "billing"
    assert stored().keys() == given.keys() - {undone}


def test_a_closed_page_gives_its_text_back_and_cannot_overwrite_its_label(start, monkeypatch):
    session = start(ROWS[["text"]].head(1), TOPICS)
    task = session.next("ann")["task"]
    assert session.next("bo")["task"] is None
    monkeypatch.setattr(session_module, "HOLD_SECONDS", 0)
    assert session.next("bo")["task"]["id"] == task["id"]

    assert session.label("bo", task["id"], ["billing"])["notice"] is None
    assert session.label("bo", task["id"], ["billing"])["notice"] is None  # sent twice
    assert "had a label already" in session.label("ann", task["id"], ["returns"])["notice"]
    assert [each.labels for each in LabelStore("tickets").history()] == [("billing",)]


def test_undo_walks_back_through_skips_and_labels_and_takes_a_new_class_along(start):
    session = start(ROWS[["text"]], ["Billing"])
    first = session.next("ann")["task"]
    second = session.label("ann", first["id"], [" billing "])["task"]
    third = session.skip("ann", second["id"])["task"]
    view = session.label("ann", third["id"], ["Biling"])
    assert [each["name"] for each in view["progress"]["classes"]] == ["Billing", "Biling"]

    assert session.undo("ann")["task"] == third
    view = session.undo("ann")
    assert view["task"] == second
    assert view["progress"]["classes"] == [{"name": "Billing", "description": "", "rows": 1}]
    assert session.skip("ann", second["id"])["task"] == third
    for labels in ([], ["a", "b"], [" "], ["x" * 501]):
        with pytest.raises(InputError):
            session.label("ann", third["id"], labels)


def test_a_second_file_may_use_the_ids_of_the_first(start):
    for rows in (ROWS[:1], ROWS[1:2]):
        label_some(start(rows[["text"]].assign(id="1"), TOPICS), ROWS, 1)
    assert [each.row.id[:2] for each in stored().values()] == ["1", "t-"]


def test_labelling_goes_on_while_the_encoder_loads_and_then_uses_it(start, folder, monkeypatch):
    monkeypatch.setenv("TEXTMILL_CACHE", str(folder / "cache"))
    arrived = threading.Event()

    def slow_download():
        arrived.wait()
        return hub.open_encoder(str(tiny_encoder(folder / "tiny")))

    session = start(ROWS[["text"]], TOPICS, encoder=slow_download)
    assert label_some(session, ROWS, 4)[-1]["suggestions"]
    assert not session.progress("ann")["uses_vectors"]
    arrived.set()
    wait_for(session, lambda progress: progress["uses_vectors"] and not progress["status"])
    assert len(label_some(session, ROWS, 5)) == 5


def test_the_server_has_the_access_rules_of_serve(start, serve, monkeypatch):
    session, body = start(pd.DataFrame({"text": ["a secret text"]})), {"person": "ann"}
    wait_until_learned(session)
    with httpx.Client(base_url=serve(session), trust_env=False) as client:
        assert "a secret text" in client.post("/next", json=body).text
        assert client.post("/next", json=body, headers={"host": "other.test"}).status_code == 403
        assert client.post("/next", content='{"person": "ann"}').status_code == 415
        assert client.post("/label", json=body).status_code == 400
        assert client.post("/next", json={"person": "x" * 2**20}).status_code == 413
        assert "default-src 'self'" in client.get("/").headers["content-security-policy"]

    monkeypatch.setenv("TEXTMILL_API_KEY", "sesame")
    with httpx.Client(base_url=serve(session), trust_env=False) as client:
        for path in ("/next", "/progress", "/label", "/skip", "/undo"):
            assert client.post(path, json=body).status_code == 401
        assert client.post("/next", json=body, headers={"x-api-key": "sesame"}).is_success


def test_a_class_that_leaves_the_classes_file_leaves_the_page_unless_it_has_labels(start):
    texts = corpus(30)[["text"]]
    first = start(texts, ["billing", "retruns", "used"])
    first.label("a", first.next("a")["task"]["id"], ["used"])
    classes = start(texts, ["returns", "billing"]).progress("a")["classes"]
    assert [each["name"] for each in classes] == ["returns", "billing", "used"]

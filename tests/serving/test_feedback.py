import json

import pytest

from tests.models_by_hand import fit_model, sample
from tests.serving.conftest import use_store
from tests.serving.running import register, running
from textmill.feedback.database import LabelStore

KEY = "secret"


@pytest.fixture(scope="module")
def server(serving_registry, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_store(patch, serving_registry.store.home)
        register(serving_registry, "open", fit_model(*sample()))
    log = tmp_path_factory.mktemp("log") / "seen.jsonl"
    with running(
        serving_registry,
        ["support", "tickets", "open"],
        {"TEXTMILL_API_KEY": KEY},
        prediction_log=log,
        check_share=0.5,
    ) as server:
        server.http.headers["x-api-key"] = KEY
        yield server


@pytest.fixture
def stored(registry):
    return LabelStore("support")


def send(server, *items, model="support"):
    return server.http.post(f"/models/{model}/feedback", json={"feedback": list(items)})


def test_a_label_finds_its_row_at_once_and_can_be_sent_again(server, stored, model):
    texts = {f"ticket {n}": f"text {n}" for n in range(19)} | {7: "seven"}
    answers = server.predict(texts=[*texts.values()], ids=[*texts]).json()["predictions"]
    assert [answer["id"] for answer in answers] == [*texts]
    items = [{"id": id, "label": model.classes[0].upper()} for id in texts]

    assert send(server, *items).json() == {"new": 20, "changed": 0, "unchanged": 0}
    assert send(server, *items).json() == {"new": 0, "changed": 0, "unchanged": 20}
    labels = stored.history(map(str, texts))
    assert {label.origin for label in labels} == {"sampled", "selected"}
    for label, answer in zip(labels, answers, strict=True):
        assert (label.row.text, label.labels) == (texts[answer["id"]], (model.classes[0],))
        assert (label.origin == "sampled") == answer.get("check", False)
        assert label.prediction.labels == (answer["label"],)
        assert label.prediction.confidence == max(answer["scores"].values())


def test_only_logged_answers_get_ids_of_their_own(server):
    first, second = server.predict(texts=["same", "same"]).json()["predictions"]
    assert first["id"] != second["id"]
    (unlogged,) = server.predict(texts=["half-typ"], log=False).json()["predictions"]
    assert not {"id", "check"} & unlogged.keys()


def test_a_whole_row_needs_no_prediction(server, registry):
    row = {"text": "a new row", "time": 1.5, "plan": "a", "card": "4111"}
    assert send(server, {"row": row, "labels": ["urgent"]}, model="tickets").json()["new"] == 1
    (label,) = LabelStore("tickets").current()
    assert label.row.cells == {"text": "a new row", "time": "1.5", "plan": "a"}
    assert (label.labels, label.origin, label.source) == (("urgent",), "selected", "http")
    bad = send(server, {"row": row | {"time": "soon"}, "labels": []}, model="tickets")
    assert bad.status_code == 400 and "soon" in bad.json()["message"]


@pytest.mark.parametrize(
    ("item", "status", "message"),
    [
        ({"id": "never-seen"}, 400, "no row with the id 'never-seen'"),
        ({"id": "twice"}, 409, "'twice' was used for two different texts"),
        ({"id": "once", "text": "another"}, 409, "'once' was used for two"),
        ({"id": "once", "label": "nonsense"}, 400, "does not have the class 'nonsense'"),
        ({"id": "once", "labels": []}, 400, 'feedback[1]: Give "label"'),
        ({"id": "once", "label": None}, 400, "feedback[1].label"),
        ({"id": "once", "lable": "x"}, 400, "feedback[1].lable"),
        ({"id": "a\0b"}, 400, "printable"),
        ({"text": " "}, 400, "blank"),
        ({}, 400, '"id"'),
    ],
)
def test_one_bad_item_is_named_and_nothing_is_stored(server, stored, model, item, status, message):
    server.predict(texts=["a", "b", "c"], ids=["twice", "twice", "once"])
    revision, good = stored.revision(), {"label": model.classes[0]}
    reply = send(server, good | {"text": "fine"}, good | item)
    assert reply.status_code == status and message in reply.json()["message"]
    assert stored.revision() == revision


def test_a_job_can_allow_new_classes(server, registry):
    item = {"text": "my parcel is lost", "label": "delivery?"}
    assert send(server, item, model="open").status_code == 400
    registry.annotate(registry.resolve("open"), {"allow_new_classes": True})
    assert send(server, item, model="open").json()["new"] == 1


def test_feedback_needs_the_key_and_json(server):
    body = json.dumps({"feedback": []})
    assert server.http.post("/feedback", content=body, headers={"x-api-key": ""}).status_code == 401
    plain = {"content-type": "text/plain"}
    assert server.http.post("/feedback", content=body, headers=plain).status_code == 415


@pytest.mark.parametrize(
    "ids", [["a"], ["a", ""], ["a", 1.5], ["a", True], ["a", 2**70], ["a", "x" * 201]]
)
def test_bad_ids_are_refused(server, ids):
    reply = server.predict(texts=["a", "b"], ids=ids)
    assert reply.status_code == 400 and reply.json()["message"].startswith("ids")

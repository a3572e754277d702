import json
import socket
import unicodedata

import psutil
import pytest

from tests.serving.running import ODD_LABELS
from textmill.config.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS, MAX_TEXT_CHARACTERS

JSON = {"content-type": "application/json"}
AWKWARD = [
    "null",
    "",
    "🙂🙂",
    "a b c",
    "two\nlines\x00",
    "मेरा पार्सल कहाँ है",
    "أَيْنَ طَلَبِي",
    "我的包裹在哪里",
    "http://example.com/" + "!" * 57,
    "a." * 4096,
]


@pytest.mark.parametrize(
    "options", [{}, {"top_k": 2}, {"top_k": 10**30}, {"min_confidence": 0.9}, {"explain": True}]
)
def test_the_answers_are_the_predictors_own(server, model, options):
    texts = ["I was charged twice", *AWKWARD]
    response = server.predict(texts=texts, **options)
    expected = model.answers(model.inputs.batch(texts), **options)
    assert response.json() == {"version": 1, "predictions": expected}
    assert response.headers["x-model-version"] == "1"


def test_large_requests_keep_their_order(server, model):
    texts = [f"parcel {n}" if n % 3 else f"refund {n}" for n in range(1200)] + ["late " * 200_000]
    predictions = server.predict(texts=texts).json()["predictions"]
    assert [each["label"] for each in predictions] == model.predict(texts).tolist()


def test_no_texts_give_no_answers(server):
    assert server.predict(texts=[]).json()["predictions"] == []


def test_composed_and_decomposed_letters_are_alike(server):
    texts = [unicodedata.normalize(form, "réfund my café") for form in ("NFC", "NFD")]
    composed, decomposed = server.predict(texts=texts).json()["predictions"]
    assert composed == decomposed


def test_labels_come_back_as_given_and_are_counted(server):
    before = [server.metric("predictions_total", label=label) for label in ODD_LABELS]
    predictions = server.predict("odd", texts=[*ODD_LABELS.values()]).json()["predictions"]
    assert [each["label"] for each in predictions] == [*ODD_LABELS]
    after = [server.metric("predictions_total", label=label) for label in ODD_LABELS]
    assert after == [count + 1 for count in before]


def test_abstentions_are_counted(server):
    before = server.metric("abstentions_total", model="support")
    assert server.predict(texts=["hm"], min_confidence=1).json()["predictions"][0]["label"] is None
    assert server.metric("abstentions_total", model="support") == before + 1


def test_rows_mean_the_same_however_they_are_spelled(server):
    clean = [{"text": "refund", "time": 3, "plan": "a"}, {"text": "", "time": None, "plan": "new"}]
    untidy = [
        {"PLAN": "a", "time": 3.0, "Text": "refund", "extra": [1]},
        {"text": None, "time": float("nan"), "plan": "new"},
    ]
    expected = server.predict("tickets/1", rows=clean).json()["predictions"]
    assert "labels" in expected[0]
    sent = server.http.post(
        "/models/tickets/predict", content=json.dumps({"rows": untidy}), headers=JSON
    )
    assert sent.json()["predictions"] == expected
    as_csv = server.http.post(
        "/models/tickets/invocations",
        content="\ufeffplan,time,text\r\na,3,refund\r\nnew,,\r\n",
        headers={"content-type": "text/csv; charset=UTF-8"},
    )
    assert as_csv.json()["predictions"] == expected


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"", 400, "JSON"),
        (b'{"texts": ["\xff"]}', 400, "UTF-8"),
        (b'{"texts": ["\\ud83d"]}', 400, "JSON"),
        (b"[" * 100_000, 400, "JSON"),
        (["a"], 400, "object"),
        ({}, 400, "texts"),
        ({"text": "a"}, 400, "'text'"),
        ({"texts": "a"}, 400, "texts"),
        ({"texts": ["a", 7]}, 400, "texts[1]"),
        ({"texts": [], "rows": []}, 400, "either"),
        ({"rows": ["a"]}, 400, "rows[0]"),
        ({"rows": [{"text": "a", "plan": "a"}]}, 400, "'time'"),
        ({"rows": [{"text": "a", "plan": "a", "time": "soon"}]}, 400, "'time'"),
        ({"texts": ["a"], "top_k": 0}, 400, "top_k"),
        ({"texts": ["a"], "min_confidence": float("nan")}, 400, "min_confidence"),
        ({"texts": ["a"], "explain": "yes"}, 400, "explain"),
        ({"texts": ["a" * (MAX_TEXT_CHARACTERS + 1)]}, 400, "limit"),
        ({"texts": [""] * (MAX_REQUEST_ROWS + 1)}, 413, "10,000 rows"),
        ({"texts": ["a"] * 101, "explain": True}, 413, "explain"),
        (b'{"rows": [{"text": [' + b"{}," * 2_000_000 + b"{}]}]}", 413, "brackets"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, int | str) else "",
)
def test_bad_input_is_refused_by_name(server, body, status, named):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.http.post("/models/tickets/predict", content=content, headers=JSON)
    assert response.status_code == status
    assert named in response.json()["message"]
    assert len(response.content) < 1000


def test_a_body_declared_too_large_is_refused_unread(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), 10) as connection:
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 99999999999\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_an_endless_body_is_cut_off_and_its_room_is_given_back(server):
    for _ in range(5):
        chunks = iter([b" " * 2**20] * (MAX_REQUEST_BYTES // 2**20 + 1))
        assert server.http.post("/predict", content=chunks, headers=JSON).status_code == 413


def test_an_endless_header_is_cut_off(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), 10) as connection:
        connection.sendall(b"GET /ping HTTP/1.1\r\nHost: localhost\r\nCookie: ")
        with pytest.raises(ConnectionError):
            for _ in range(64):
                connection.sendall(b"a" * 2**20)


def test_wrong_paths_and_methods_say_what_is_right(server):
    missing = server.predict("nothing", texts=["a"])
    assert missing.status_code == 404
    assert "/models/odd/predict" in missing.json()["message"]
    assert server.http.get("/predict").status_code == 405


def test_the_description_lists_paths_that_answer(server):
    for path, item in server.http.get("/openapi.json").json()["paths"].items():
        if "get" in item:
            assert server.http.get(path).status_code == 200
        else:
            examples = item["post"]["requestBody"]["content"]["application/json"]["examples"]
            for name, example in examples.items():
                response = server.http.post(path.format(name=name), json=example["value"])
                if path.endswith("feedback"):  # all but the blank label is accepted
                    assert "A class's name has 1 to" in response.json()["message"]
                else:
                    assert response.status_code == 200, (path, name)


def test_an_explanation_names_its_class_which_a_client_may_choose(server):
    def explain(**options):
        return server.predict("tickets/1", texts=["I was charged twice"], **options)

    for options, name in [
        ({"explain": True}, "billing"),
        ({"explain_label": "returns"}, "returns"),
    ]:
        reasons = explain(**options).json()["predictions"][0]["explanation"]
        assert {reason["label"] for reason in reasons} == {name}
        charged = next(reason for reason in reasons if reason.get("term") == "charged")
        assert (charged["weight"] > 0) == (name == "billing")
    assert "no class 'nope'" in explain(explain_label="nope").json()["message"]


def test_an_unreadable_cell_names_its_column_and_no_flag(server):
    error = server.predict("tickets/1", rows=[{"text": "a", "time": "1,234", "plan": ""}]).json()
    assert error["column"] == "time"
    assert "'1,234'" in error["message"] and "--" not in error["message"]


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's memory maps")
def test_the_server_loads_no_heavy_library(server):
    mapped = " ".join(each.path for each in psutil.Process(server.process.pid).memory_maps())
    assert "/numpy/" in mapped
    assert not [name for name in ("pandas", "pyarrow", "sklearn") if f"/{name}/" in mapped]

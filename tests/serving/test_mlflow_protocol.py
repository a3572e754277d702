"""The same requests to us and to the real `mlflow models serve`, on the same version."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.serving.running import eventually

TEXTS = ["I was charged twice", "007", 'أين "طلبي"،\nمن فضلك']
JSON, CSV = "application/json", "text/csv"


@pytest.fixture(scope="module")
def stock(serving_registry):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = f"-m mlflow models serve -m models:/support@champion --env-manager local -p {port}"
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": serving_registry.store.uri,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    process = psutil.Popen(
        [sys.executable, *command.split()], env=environment, stdout=subprocess.DEVNULL
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http:

            def answers():
                assert process.poll() is None
                with suppress(httpx.TransportError):
                    return http.get("/ping").is_success

            eventually(answers, 180)
            yield http
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                each.kill()
        process.wait()


def to_both(server, stock, body, kind):
    content = body if isinstance(body, str) else json.dumps(body)
    return [
        http.post("/invocations", content=content, headers={"content-type": kind})
        for http in (server.http, stock)
    ]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ({"dataframe_records": [{"text": text, "id": 1} for text in TEXTS]}, JSON),
        ({"dataframe_records": [{"text": None}, {"text": "a"}]}, JSON),
        ({"dataframe_split": {"columns": ["text"], "data": [[t] for t in TEXTS]}}, JSON),
        ({"dataframe_split": {"columns": ["id", "text"], "index": [5], "data": [[1, "a"]]}}, JSON),
        ({"dataframe_split": {"data": [[text] for text in TEXTS]}}, JSON),
        ({"instances": [{"text": text} for text in TEXTS]}, JSON),
        ({"instances": TEXTS}, JSON),
        ({"inputs": TEXTS}, JSON),
        ({"inputs": {"text": TEXTS}}, JSON),
        ({"inputs": {"text": TEXTS[0]}, "params": {"unknown": 1}}, f"{JSON}; charset=UTF-8"),
        ('text,id\n007,1\n"two\nlines, ""quoted""",2\n\n,3\n', CSV),
    ],
)
def test_the_answers_are_the_same(server, stock, body, kind):
    ours, theirs = to_both(server, stock, body, kind)
    assert theirs.status_code == 200, theirs.text
    assert ours.json() == theirs.json()
    assert ours.headers["x-model-version"] == "1"


@pytest.mark.parametrize(
    "body",
    [
        "{",
        {"texts": TEXTS},
        {"inputs": TEXTS, "instances": TEXTS},
        {"dataframe_records": "a"},
        {"dataframe_records": [{"a": "b", "c": "d"}]},
        {"dataframe_split": {"columns": ["text"], "data": [["a", "b"]]}},
        {"dataframe_split": ["a"]},
    ],
)
def test_the_errors_have_the_same_shape(server, stock, body):
    ours, theirs = to_both(server, stock, body, JSON)
    assert ours.status_code == theirs.status_code == 400
    assert {"error_code", "message"} == ours.json().keys() <= theirs.json().keys()


def test_ping_and_wrong_content_types_are_the_same(server, stock):
    assert server.http.get("/ping").content == stock.get("/ping").content
    for kind in ("text/plain", f"{JSON}; charset=latin-1"):
        responses = to_both(server, stock, {"inputs": TEXTS}, kind)
        assert [response.status_code for response in responses] == [415, 415]


def test_params_are_our_options(server):
    answer = server.http.post("/invocations", json={"inputs": TEXTS, "params": {"top_k": 1}})
    assert (
        answer.json()["predictions"] == server.predict(texts=TEXTS, top_k=1).json()["predictions"]
    )


@pytest.mark.parametrize(
    ("body", "status"),
    [("", 400), ('text\n"open', 400), ("text,id\na", 400), ("text\n" + "a\n" * 10_001, 413)],
    ids=["empty", "unclosed", "ragged", "long"],
)
def test_a_bad_csv_is_refused(server, body, status):
    response = server.http.post("/invocations", content=body, headers={"content-type": CSV})
    assert response.status_code == status
    assert "CSV" in response.json()["message"]

import socket

import pytest

from tests.browser import page  # noqa: F401
from tests.serving.running import running
from textmill.errors import InputError
from textmill.serving.access import access_for
from textmill.serving.server import serve

BODY = {"texts": ["hello"]}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("Models.Example.com", 200),
        ("rebound.example:8000", 403),
        ("localhost.rebound.example", 403),
    ],
)
def test_without_a_key_only_known_hosts_are_answered(server, host, status):
    headers = {"host": host}
    assert server.http.post("/predict", json=BODY, headers=headers).status_code == status
    assert server.http.get("/models", headers=headers).status_code == status


@pytest.mark.parametrize(
    "kind",
    ["", "text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"],
)
def test_what_another_site_can_send_unasked_is_refused(server, kind):
    for path in ("/predict", "/invocations"):
        response = server.http.post(path, content='{"texts": []}', headers={"content-type": kind})
        assert response.status_code == 415


def test_another_site_is_given_no_permission(server):
    asking = {"origin": "https://other.example", "access-control-request-method": "POST"}
    response = server.http.options("/predict", headers=asking)
    assert response.is_error
    assert "access-control-allow-origin" not in response.headers


def test_a_key_guards_all_but_the_probes_and_the_page_asks_for_it(registry, page):  # noqa: F811
    with running(registry, ["support"], {"TEXTMILL_API_KEY": "sesame"}) as server:
        http = server.http
        for headers, status in [
            ({}, 401),
            ({"authorization": "Bearer sesam"}, 401),
            ({b"x-api-key": b"\xff"}, 401),
            ({"authorization": "bearer sesame"}, 200),
            ({"x-api-key": "sesame", "host": "any.example"}, 200),
        ]:
            assert http.post("/predict", json=BODY, headers=headers).status_code == status
            assert http.get("/metrics", headers=headers).status_code == status
            assert http.get("/models", headers=headers).status_code == status
        assert http.get("/health").json() == {"status": "ok"}
        assert http.get("/ping").is_success and http.get("/ready").is_success

        page.goto(server.url)
        page.get_by_label("API key").fill("sesame")
        page.get_by_role("button", name="Unlock").click()
        page.locator("textarea").fill("I was charged twice on my card")
        page.locator("#labels").get_by_text("billing").wait_for()


def test_an_open_address_needs_a_key_or_a_waiver(registry, monkeypatch):
    with pytest.raises(InputError, match=r"TEXTMILL_API_KEY.*--no-api-key"):
        access_for("0.0.0.0", "0.0.0.0", allow_no_key=False)
    assert access_for("0.0.0.0", "0.0.0.0", allow_no_key=True).admits({})
    monkeypatch.setenv("TEXTMILL_API_KEY", "sesame")
    keyed = access_for("0.0.0.0", "0.0.0.0", allow_no_key=True)
    assert not keyed.admits({})
    assert "sesame" not in repr(keyed)


def test_mistakes_are_reported_before_anything_starts(registry, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        serve(registry, ["support"], port=taken.getsockname()[1])
    for references, options, named in [
        (["nothing"], {"port": 0}, "nothing"),
        ([], {"port": 0}, "Name a model"),
        (["support"], {"port": 70_000}, "--port"),
        (["support"], {"port": 0, "workers": 0}, "--workers"),
        (["support"], {"port": 0, "prediction_log": tmp_path}, "--prediction-log"),
    ]:
        with pytest.raises(InputError, match=named):
            serve(registry, references, **options)

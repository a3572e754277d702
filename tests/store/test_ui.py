import os
import signal
import socket
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser import page  # noqa: F401
from tests.store.samples import free_port, python, serving, train
from textmill.api import open_registry
from textmill.errors import InputError
from textmill.store.tracking import start_run
from textmill.store.ui import run_ui, ui_address


def test_a_taken_port_is_refused(home):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        run_ui(open_registry().store, taken.getsockname()[1])


def test_it_creates_no_store(no_store):
    with pytest.raises(InputError, match="no store"):
        run_ui(open_registry().store, free_port())
    assert not no_store.exists()


def test_a_tracking_server_has_its_own(capsys):
    os.environ["MLFLOW_TRACKING_URI"] = "https://me:secret@127.0.0.1:8443/mlflow/"
    run_ui(open_registry().store, free_port())
    assert (
        capsys.readouterr().out
        == "https://127.0.0.1:8443/mlflow/#/models?workflowType=machine_learning\n"
    )


@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.integration)]
)
def test_it_shows_the_store_and_ends_quietly(home, stop):
    version, port = train(), free_port()
    assert ui_address(open_registry().store) == "http://127.0.0.1:5000"
    address = f"http://127.0.0.1:{port}"
    code = f"from textmill.store.ui import run_ui; run_ui(open_registry().store, {port})"
    with serving(python(code, stderr=subprocess.STDOUT), address) as process:
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as browser:
            models = browser.get("/ajax-api/2.0/mlflow/registered-models/search").json()
            assert [model["name"] for model in models["registered_models"]] == ["spam"]
            file = {"path": "model/MLmodel", "run_uuid": version.run_id}
            assert "textmill.store.pyfunc" in browser.get("/get-artifact", params=file).text
        with start_run(open_registry().store, "spam", "later", {}) as run:
            assert run.url.startswith(f"{address}/#/experiments/")
        process.send_signal(stop)
        assert (process.communicate(timeout=30)[0], process.returncode) == (f"{address}\n", 0)
    assert ui_address(open_registry().store) == address


@pytest.mark.integration
def test_a_fresh_browser_lands_on_the_runs_and_sees_why_one_failed(home, page):  # noqa: F811
    train("ham")
    with pytest.raises(InputError), start_run(open_registry().store, "spam", "training", {}):
        raise InputError("The file <b>is</b> empty.")
    address = f"http://127.0.0.1:{(port := free_port())}"
    code = f"from textmill.store.ui import run_ui; run_ui(open_registry().store, {port})"
    page.set_default_timeout(120_000)
    with serving(python(code), address):
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(address)
        page.get_by_role("link", name="failed: The file").click()
        reason = page.get_by_text("The file <b>is</b> empty.", exact=True)
        expect(reason.first).to_be_visible(timeout=120_000)
        page.evaluate("location.hash = '#/experiments'")
        page.get_by_role("link", name="ham").click()
        page.get_by_role("link", name="training", exact=True).wait_for()

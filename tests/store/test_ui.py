import os
import signal
import socket
import subprocess

import httpx
import pytest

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
    assert capsys.readouterr().out == "https://127.0.0.1:8443/mlflow\n"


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

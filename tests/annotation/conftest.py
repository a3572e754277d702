import threading
from contextlib import ExitStack

import pytest
import uvicorn

from textmill.annotation.app import create_app
from textmill.annotation.learner import Learner
from textmill.annotation.session import Session
from textmill.annotation.sources import Project
from textmill.api import open_registry
from textmill.cli.label_rows import Request
from textmill.serving.access import access_for
from textmill.serving.server import uvicorn_config
from textmill.system.ports import LOOPBACK, listen


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    monkeypatch.delenv("TEXTMILL_API_KEY", raising=False)
    return tmp_path


@pytest.fixture
def start(folder):
    """Starts a session for the model `tickets` on a table, as `textmill label` would."""
    with ExitStack() as stack:

        def start(table, classes=None, doubts=False, encoder=None, **overrides):
            table.to_csv("texts.csv", index=False)
            if classes:
                (folder / "classes.txt").write_text("\n".join(classes), encoding="utf-8")
                overrides["classes"] = "classes.txt"
            request = Request("tickets", "texts.csv", overrides, doubts, may_encode=False)
            project = Project.open("tickets", open_registry())
            pool, known = request.open(project, request.job(project))
            learner = Learner(pool, known)
            if not doubts:
                stack.enter_context(learner.running(encoder or (lambda: None)))
            return Session(pool, known, learner)

        yield start


@pytest.fixture
def serve():
    """Serves a session on a free port, and returns its URL."""
    with ExitStack() as stack:

        def serve(session):
            listener = stack.enter_context(listen(0))
            url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
            app = create_app(session, access_for(LOOPBACK, LOOPBACK, allow_no_key=False))
            server = uvicorn.Server(uvicorn_config(app, timeout_lame_duck=0))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return url

        yield serve

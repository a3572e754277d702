"""An MLflow server with logins: each permission that docs/teams.md names is enough, and needed."""

import os
import uuid
from unittest import mock

import pytest

from tests.integration.services import HOST, Service, answers, free_port, python
from tests.store.samples import train
from textmill.api import open_registry
from textmill.errors import InputError, UnavailableError
from textmill.promotion.by_hand import promote_by_hand
from textmill.store import lease, prune

pytestmark = pytest.mark.integration
PASSWORD = uuid.uuid4().hex
# Without the cache, each request spends a third of a second on the password's hash.
SETTINGS = """[mlflow]
default_permission = READ
database_uri = sqlite:///logins.db
admin_username = admin
auth_cache_ttl_seconds = 600
"""


def log_in(user, password=PASSWORD):
    os.environ.update(MLFLOW_TRACKING_USERNAME=user, MLFLOW_TRACKING_PASSWORD=password)
    return open_registry()


@pytest.fixture(scope="module")
def grant(tmp_path_factory):
    """A server on which `owner` has trained `spam`. Gives a function that grants access."""
    from mlflow.server.auth.client import AuthServiceClient

    folder, port = tmp_path_factory.mktemp("logins"), free_port()
    url = f"http://{HOST}:{port}"
    (folder / "logins.ini").write_text(SETTINGS)
    options = f"--backend-store-uri sqlite:///mlflow.db --workers 1 --host {HOST} --port {port}"
    settings = {
        "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
        "MLFLOW_AUTH_CONFIG_PATH": "logins.ini",
        "MLFLOW_FLASK_SERVER_SECRET_KEY": uuid.uuid4().hex,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = python("mlflow", f"server --app-name basic-auth {options}")
    with (
        Service(command, folder, settings) as server,
        mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=url, TEXTMILL_HOME=str(folder / "home")),
    ):
        server.wait_until(lambda: answers(f"{url}/health"))
        log_in("admin")
        users = AuthServiceClient(url)
        for user in ("owner", "editor", "reader", "waiter", "manager"):
            users.create_user(user, PASSWORD)
        log_in("owner")
        train(promote=True)

        def grant(user, kind, resource, permission="EDIT"):
            log_in("admin")
            users.grant_user_permission(user, kind, resource, permission)
            return log_in(user)

        yield grant


def test_reading_is_enough_to_predict_and_a_wrong_password_is_named(grant):
    registry = log_in("reader")
    assert list(registry.load(registry.resolve("spam")).predict(["a long text"])) == ["long"]
    with pytest.raises(InputError, match="EDIT permission on the model and on its experiment"):
        train()
    with pytest.raises(InputError, match="MLFLOW_TRACKING_PASSWORD"):
        log_in("reader", "wrong").resolve("spam")


def test_editing_is_enough_to_train_promote_and_roll_back_but_not_to_prune(grant):
    with log_in("owner").store.client() as client:
        experiment = client.get_experiment_by_name("spam").experiment_id
    grant("editor", "experiment", experiment)
    registry = grant("editor", "registered_model", "spam")
    with pytest.raises(InputError, match=f"EDIT permission on the registered model '{lease.QUEUE}"):
        registry.promote("spam", 1, automatic=False)

    grant("editor", "registered_model", lease.QUEUE)
    refused, _ = train(), train()
    registry.annotate(refused, {"promoted": False})
    promote_by_hand(registry, "spam", 3)
    assert registry.rollback("spam").number == 1
    with pytest.raises(InputError, match="pruning needs MANAGE"):
        prune.apply(registry, prune.plan(registry, "spam", keep_runs=0))
    assert registry.load(refused).classes == ["short", "long"]

    grant("manager", "experiment", experiment, "MANAGE")
    grant("manager", "registered_model", "spam", "MANAGE")
    registry = grant("manager", "registered_model", lease.QUEUE)
    prune.apply(registry, prune.plan(registry, "spam", keep_runs=0))
    assert [version.number for version in registry.versions("spam")] == [1, 3]


def test_editing_is_enough_to_replace_a_stalled_holder(grant, monkeypatch):
    store = grant("waiter", "registered_model", lease.QUEUE).store
    with lease.lease(store, "spam") as check:
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
        with lease.lease(store, "spam"), pytest.raises(UnavailableError, match="lost"):
            check()

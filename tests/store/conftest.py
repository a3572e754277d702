import os
import shutil
from unittest import mock

import pytest

from textmill.store.connection import Store


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty-store")
    with mock.patch.dict(os.environ, TEXTMILL_HOME=str(folder), MLFLOW_TRACKING_URI=""):
        Store().database.create()
    return folder


@pytest.fixture
def folder_name():
    return "my store 100%41 #?é"  # it breaks careless URIs


@pytest.fixture(autouse=True)
def no_store(tmp_path, folder_name):
    """A home that does not exist yet."""
    home = tmp_path / folder_name
    with mock.patch.dict(os.environ, TEXTMILL_HOME=str(home)):
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        yield home


@pytest.fixture
def home(no_store, empty_store):
    return shutil.copytree(empty_store, no_store)


@pytest.fixture
def client(home):
    """Plain MLflow, as a user or the UI has it."""
    from mlflow import MlflowClient

    uri = f"sqlite:///{home}/mlflow.db".replace("%", "%25").replace("?", "%3F")
    return MlflowClient(uri, uri)

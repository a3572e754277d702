import os

import pytest

from tests.commands import prefect_url


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings(tmp_path_factory):
    """A developer's own store and servers are never touched."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("MLFLOW_TRACKING", "PREFECT_API", "TEXTMILL_STUDY")):
                patch.delenv(name)
        patch.setenv("TEXTMILL_HOME", str(tmp_path_factory.mktemp("default") / "mlruns"))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder with a store of its own, and a real, shared Prefect server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    monkeypatch.setenv("PREFECT_API_URL", prefect_url())
    return tmp_path

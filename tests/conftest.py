import os
import tempfile

import pytest

from tests.commands import prefect_url


def pytest_configure(config):
    """A developer's own store and servers are never touched. Prefect reads these on import."""
    for name in list(os.environ):
        if name.startswith(("MLFLOW_TRACKING", "PREFECT_API", "TEXTMILL_STUDY", "TEXTMILL_LABELS")):
            del os.environ[name]
    folder = tempfile.TemporaryDirectory(prefix="textmill-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(folder.cleanup)
    os.environ["TEXTMILL_HOME"] = f"{folder.name}/mlruns"
    os.environ["PREFECT_HOME"] = folder.name


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder with a store of its own, and a real, shared Prefect server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    monkeypatch.setenv("PREFECT_API_URL", prefect_url())
    return tmp_path

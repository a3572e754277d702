import os
import shutil
import tempfile

import pytest

from tests.commands import prefect_url
from textmill.store import internals


def pytest_configure(config):
    """A developer's own store and servers are never touched. Prefect reads these on import."""
    for name in list(os.environ):
        if name.startswith(("MLFLOW_TRACKING", "PREFECT_API", "TEXTMILL_STUDY", "TEXTMILL_LABELS")):
            del os.environ[name]
    folder = tempfile.TemporaryDirectory(prefix="textmill-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(folder.cleanup)
    os.environ["TEXTMILL_HOME"] = f"{folder.name}/mlruns"
    os.environ["PREFECT_HOME"] = folder.name


@pytest.fixture(scope="session", autouse=True)
def migrate_once(tmp_path_factory):
    """MLflow's migrations take a second, so a process's later stores copy the first's tables."""
    create_tables, empty = internals._create_tables, tmp_path_factory.mktemp("tables") / "mlflow.db"

    def copy_tables(path):
        if empty.exists():
            shutil.copyfile(empty, path)
        else:
            create_tables(path)
            shutil.copyfile(path, empty)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(internals, "_create_tables", copy_tables)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder with a store of its own, and a real, shared Prefect server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    monkeypatch.setenv("PREFECT_API_URL", prefect_url())
    return tmp_path

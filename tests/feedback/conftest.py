import pytest

from textmill.feedback.database import LabelStore


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "mlruns"))
    return tmp_path / "mlruns"


@pytest.fixture
def stored(home):
    return LabelStore("tickets")

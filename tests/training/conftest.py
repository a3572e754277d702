import pytest

from tests.neural.tiny import local_hub
from textmill.neural import hub


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A local hub of tiny English encoders, and an empty store."""
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(hub, "is_english", lambda texts: True)
    with local_hub(tmp_path, monkeypatch) as server:
        yield server

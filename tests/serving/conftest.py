import pytest

from tests.models_by_hand import fit_model, sample
from tests.serving.running import ODD_LABELS, register, running
from textmill.api import open_registry
from textmill.data.inputs import Inputs


def use_store(patch, home):
    patch.setenv("TEXTMILL_HOME", str(home))
    for variable in ("MLFLOW_TRACKING_URI", "TEXTMILL_API_KEY"):
        patch.delenv(variable, raising=False)


@pytest.fixture(scope="session")
def serving_registry(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_store(patch, tmp_path_factory.mktemp("store"))
        registry = open_registry()
        texts, labels = sample()
        register(registry, "support", fit_model(texts, labels))
        register(registry, "odd", fit_model([*ODD_LABELS.values()] * 8, [*ODD_LABELS] * 8))
        rows = [
            {"text": text, "time": n % 7 if n % 5 else None, "plan": "ab"[n % 2]}
            for n, text in enumerate(texts)
        ]
        tags = [(label, "urgent") if n % 7 > 4 else (label,) for n, label in enumerate(labels)]
        inputs = Inputs(["text"], {"time": "number", "plan": "category"})
        register(registry, "tickets", fit_model(rows, tags, inputs))
    return registry


@pytest.fixture
def registry(serving_registry, monkeypatch):
    use_store(monkeypatch, serving_registry.store.home)
    return serving_registry


@pytest.fixture(scope="session")
def server(serving_registry):
    environment = {"TEXTMILL_ALLOWED_HOSTS": "models.example.com"}
    with running(serving_registry, ["support", "odd", "tickets/1"], environment) as server:
        yield server


@pytest.fixture
def model(registry):
    return registry.load(registry.resolve("support"))

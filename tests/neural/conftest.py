import pytest

from textmill.errors import UnavailableError
from textmill.neural import hub
from textmill.neural.checkpoint import ONNX, SAFETENSORS, find_checkpoint


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(autouse=True)
def private_folders(model_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_CACHE", str(model_cache))
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def checkpoint():
    try:
        # Before TEXTMILL_CACHE is set, so that these stay in Hugging Face's cache between runs.
        find_checkpoint("Xenova/all-MiniLM-L6-v2", ONNX)
        return find_checkpoint(hub.ENGLISH, (SAFETENSORS,))
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def encoder(checkpoint, model_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTMILL_CACHE", str(model_cache))
        return hub.open_encoder(hub.ENGLISH)

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tests.neural.samples import TEXTS, model_folder
from tests.neural.tiny import tiny_encoder
from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.neural import hub
from textmill.neural.checkpoint import ONNX, find_checkpoint

ENGLISH = [
    "Where is my new card?",
    "I was charged twice for this",
    "lol @sam so good https://t.co/x",
]
FOREIGN = {
    "spanish": ["Me han cobrado dos veces", "No puedo entrar en mi cuenta", "Hola a todos"],
    "french": ["Je ne trouve pas ma carte", "On a perdu le colis, il a été volé", "Merci beaucoup"],
    "german": ["Was ist mit meiner Karte", "Ich will in die Stadt", "Das war also sehr gut"],
    "dutch": ["Waar is mijn pas", "We hebben het pakket niet ontvangen", "Dat was heel goed zo"],
    "arabic": ["أين بطاقتي الجديدة", "الخدمة ممتازة https://t.co/x"],
    "chinese": ["我的卡在哪里"],
    "mixed": [*ENGLISH, "Где моя карта"],
}


def test_english_gets_the_english_model():
    assert hub.encoders_to_freeze(ENGLISH, 300) == [
        hub.LARGE_ENGLISH,
        hub.MEDIUM_ENGLISH,
        hub.ENGLISH,
    ]
    assert hub.encoders_to_freeze(ENGLISH * 100_000, 300) == [hub.MEDIUM_ENGLISH, hub.ENGLISH]
    assert hub.encoders_to_fine_tune(ENGLISH, 600) == [hub.MEDIUM_ENGLISH, hub.ENGLISH]
    assert hub.encoders_to_fine_tune(ENGLISH * 100_000, 0.1) == [hub.ENGLISH]


def test_a_second_network_is_the_large_one_if_the_time_allows():
    assert hub.encoders_to_fine_tune(ENGLISH, 600, may_be_large=True)[0] == hub.LARGE_ENGLISH
    assert hub.LARGE_ENGLISH not in hub.encoders_to_fine_tune(
        ENGLISH * 100_000, 1, may_be_large=True
    )


@pytest.mark.parametrize("language", FOREIGN)
def test_other_languages_get_the_multilingual_model(language):
    texts = FOREIGN[language]
    assert hub.encoders_to_freeze(texts, 300) == [hub.LARGE_MULTILINGUAL, hub.MULTILINGUAL]
    assert hub.encoders_to_fine_tune(texts, 600) == [hub.MULTILINGUAL]


def open_through(port, **variables):
    """The revision or the error that a new process gets, with its hub on this local port."""
    script = """
from textmill.neural import hub
try:
    print(hub.open_encoder(hub.ENGLISH).revision)
except Exception as error:
    print(type(error).__name__, error)
"""
    variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1"}
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert result.stderr == ""
    (line,) = result.stdout.splitlines()
    return line


@pytest.fixture
def port():
    """Bound, so that it stays ours, and refusing connections until it is told to listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


@pytest.mark.parametrize("silent", [False, True])
def test_an_unreachable_hub_is_one_line(port, silent, tmp_path):
    if silent:
        port.listen()
    line = open_through(port.getsockname()[1], TEXTMILL_CACHE=tmp_path, HF_HUB_CACHE=tmp_path)
    assert line.startswith(f"UnavailableError The encoder {hub.ENGLISH} is not on this machine")


def test_a_converted_encoder_opens_offline(port, encoder, tmp_path):
    assert len(encoder.revision) == 40
    assert open_through(port.getsockname()[1], HF_HUB_CACHE=tmp_path) == encoder.revision


def test_a_wrong_name_is_the_users_to_fix(tmp_path):
    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            line = open_through(server.server_port, TEXTMILL_CACHE=tmp_path, HF_HUB_CACHE=tmp_path)
        finally:
            server.shutdown()
    assert line.startswith("HubRefusalError") and "404 Not Found" in line
    with pytest.raises(InputError, match="neither a folder nor a model"):
        hub.open_encoder(str(tmp_path / "no/such/folder"))
    with pytest.raises(InputError, match=r"needs a readable tokenizer\.json"):
        hub.open_encoder(str(tmp_path))


def test_converting_needs_the_extra(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(InputError, match="`deep` extra"):
        hub.open_encoder(model_folder(checkpoint, tmp_path, num_hidden_layers=1))


def test_a_folder_is_pooled_as_it_says_and_read_again_when_it_changes(
    checkpoint, encoder, tmp_path
):
    folder = model_folder(checkpoint, tmp_path)
    (tmp_path / "model.onnx").symlink_to(find_checkpoint("Xenova/all-MiniLM-L6-v2", ONNX).weights)
    by_mean = hub.open_encoder(folder)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    by_first_token = hub.open_encoder(folder)
    assert by_first_token.revision != by_mean.revision
    batch = Batch(TEXTS[:2])
    np.testing.assert_allclose(by_mean.transform(batch), encoder.transform(batch), atol=0.03)
    assert not np.allclose(by_first_token.transform(batch), by_mean.transform(batch), atol=0.03)


def test_a_models_prompt_is_put_before_each_text(tmp_path):
    folder = tiny_encoder(tmp_path / "model")
    plain = hub.open_encoder(folder)
    settings = {"prompts": {"query": "ask ", "passage": "read "}, "default_prompt_name": "query"}
    (tmp_path / "model/config_sentence_transformers.json").write_text(json.dumps(settings))
    prompted = hub.open_encoder(folder)
    expected = plain.transform(Batch(["ask where is it"]))
    np.testing.assert_array_equal(prompted.transform(Batch(["where is it"])), expected)

    (tmp_path / "model/1_Pooling").mkdir()
    pooling = {"pooling_mode": "mean", "include_prompt": False}
    (tmp_path / "model/1_Pooling/config.json").write_text(json.dumps(pooling))
    with pytest.raises(InputError, match="leaves its prompt out"):
        hub.open_encoder(folder)


def test_a_model_with_a_dense_module_is_refused(tmp_path):
    folder = tiny_encoder(tmp_path / "model")
    modules = [{"type": f"sentence_transformers.models.{kind}"} for kind in ("Pooling", "Dense")]
    (tmp_path / "model/modules.json").write_text(json.dumps(modules))
    with pytest.raises(InputError, match="has a Dense module"):
        hub.open_encoder(folder)

"""A tiny encoder with made-up weights, and a stand-in for Hugging Face that serves it.

tests/stores holds models that release 0.3.0 made from these weights, so they must not change.
"""

import hashlib
import json
import string
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH = 8
_LETTERS = string.ascii_lowercase
_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *_LETTERS, *(f"##{each}" for each in _LETTERS)]
_TOKENS += [f"[unused{number}]" for number in range(2_000)]  # only a large table is quantised


def made_up(*shape, seed=0):
    """Numbers from -1 to 1 that, unlike NumPy's random ones, no release of NumPy can change."""
    codes = hashlib.shake_128(repr((shape, seed)).encode()).digest(int(np.prod(shape)))
    return np.frombuffer(codes, np.int8).reshape(shape).astype(np.float32) / 128


def tiny_encoder(folder, seed=0):
    """Writes a model folder, and returns its name."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text("{}")
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer()))
    weights = {"table": (len(_TOKENS), WIDTH), "kernel": (WIDTH, WIDTH)}
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "input_ids"], ["embedded"]),
            helper.make_node("MatMul", ["embedded", "kernel"], ["states"]),
        ],
        "tiny",
        [helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["rows", "tokens"])],
        [helper.make_tensor_value_info("states", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(made_up(*size, seed=seed), key) for key, size in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    return str(folder)


def _tokenizer():
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: number for number, token in enumerate(_TOKENS)},
        },
    }


class _Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, commit = self.server, "c0" * 20
        if status := server.refusal(self):
            return self.send_error(status)
        if self.path.startswith("/api/models/"):
            files = [{"rfilename": file.name} for file in server.folder.iterdir()]
            body = json.dumps({"id": "a/model", "sha": commit, "siblings": files}).encode()
        else:
            body = (server.folder / self.path.rpartition("/")[2]).read_bytes()
            server.downloads.append(self.path)
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@contextmanager
def local_hub(folder, monkeypatch):
    """Serves the tiny encoder under every name, unless `refusal(request)` gives a status."""
    from huggingface_hub import HfApi, constants

    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.folder, server.downloads, server.refusal = folder / "served", [], lambda _: None
        tiny_encoder(server.folder)
        api = HfApi(f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("huggingface_hub.model_info", api.model_info)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", api.hf_hub_download)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "shared"))
        monkeypatch.setenv("TEXTMILL_CACHE", str(folder / "cache"))
        monkeypatch.setenv("HF_XET_CACHE", str(folder / "xet"))
        monkeypatch.setenv("HF_TOKEN", "hf_expired")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()

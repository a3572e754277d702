"""Saves two models that hold an encoder: `python -m tests.stores.write_encoders`.

The encoder is tiny and its weights are made up, so the archive holds nobody else's data.
Run it once for each new format version, and never again for one that has been released.
"""

import json
import os
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from safetensors.numpy import save_file

import textmill
from tests.corpus import corpus
from tests.neural.tiny import WIDTH, made_up, tiny_encoder
from textmill import parts

JOBS = {
    # With one n-gram kept, the model that has the encoder wins.
    "frozen": {"trials": 2, "encoder": "onnx", "search": {"k": 1, "words": "2", "chars": None}},
    "fine-tuned": {"trials": 1, "search": {"model": "fine_tuned", "encoder": "bert", "epochs": 3}},
}


def tiny_bert(folder):
    tiny_encoder(folder)
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12}
    config |= {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    tables = {"word": 2_100, "position": 128, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, WIDTH) for name, n in tables.items()}
    layer = "encoder.layer.0"
    dense = [f"{layer}.attention.self.{role}" for role in ("query", "key", "value")]
    dense += [f"{layer}.{name}.dense" for name in ("attention.output", "intermediate", "output")]
    for name in dense:
        shapes |= {f"{name}.weight": (WIDTH, WIDTH), f"{name}.bias": (WIDTH,)}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.weight": (WIDTH,), f"{name}.LayerNorm.bias": (WIDTH,)}
    weights = {name: made_up(*shape, seed=name) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")


def train_all():
    tiny_encoder(Path("onnx"))
    tiny_bert(Path("bert"))
    rows = corpus(600, vocabulary=4)
    texts = ["", "Café [SEP] 你好 🙂", *rows["text"][:8]]
    texts += [" ".join(rows["text"][:count]) for count in (6, 600)]  # of several windows
    answers = {}
    for name, settings in JOBS.items():
        textmill.train(rows, name=name, **settings)
        model = textmill.load(f"{name}/1")
        parts.save(model, Path(name))
        answers[name] = model.predict_proba(texts).round(6).tolist()
    Path("answers.json").write_text(json.dumps({"texts": texts, "probabilities": answers}))


if __name__ == "__main__":
    archive = Path(__file__).with_name(f"format-{parts.FORMAT_VERSION}-encoders.tar.xz").resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ |= {"TEXTMILL_HOME": "mlruns", "TEXTMILL_CACHE": "cache"}
        train_all()
        with tarfile.open(archive, "x:xz") as packed:
            for name in (*JOBS, "answers.json"):
                packed.add(name)

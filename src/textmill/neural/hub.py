"""Chooses pretrained encoders, and makes each ready to run, once."""

import hashlib
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from textmill import parts
from textmill.data.batch import Batch
from textmill.errors import InputError, require_extra
from textmill.neural.checkpoint import ONNX, SAFETENSORS, Checkpoint, find_checkpoint
from textmill.neural.child import run_in_child
from textmill.neural.download import unwritable_cache
from textmill.neural.encoder import Encoder
from textmill.neural.language import is_english
from textmill.neural.runtime import Network
from textmill.neural.windows import MAX_WINDOWS, WINDOW_CHARACTERS
from textmill.system.environment import cache_folder, memory_limit

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MEDIUM_ENGLISH = "intfloat/e5-small-v2"  # twice the layers of ENGLISH, so half as fast
LARGE_ENGLISH = "intfloat/e5-base-v2"  # twice the width of MEDIUM_ENGLISH, and a third as fast
LARGE_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
_ONNX_COPIES = {ENGLISH: "Xenova/all-MiniLM-L6-v2"}  # for mirrors that lack the publisher's file
# On a recent processor.
_MEDIUM_CHARACTERS_A_CORE_SECOND = 4_000  # of fine-tuning
_LARGE_CHARACTERS_A_CORE_SECOND = 9_000  # of encoding
# Converting a model to 8 bits takes several times its file's size, beside the rest of the run.
_LARGE_BYTES = {LARGE_ENGLISH: 3e9, LARGE_MULTILINGUAL: 6e9}
_RECIPE = 1  # raise it when the same files would make a different Encoder


def encoders_to_freeze(texts: list[str], core_seconds: float) -> list[str]:
    """The most accurate first. The large one is not worth its download if the time is too short."""
    large, *smaller = _suited_to(texts)
    characters = sum(min(len(text), MAX_WINDOWS * WINDOW_CHARACTERS) for text in texts)
    is_affordable = core_seconds * _LARGE_CHARACTERS_A_CORE_SECOND >= characters
    return [large, *smaller] if is_affordable and memory_limit() >= _LARGE_BYTES[large] else smaller


def encoders_to_fine_tune(
    texts: list[str], core_seconds: float, *, may_be_large: bool = False
) -> list[str]:
    """The largest first, of those that the time suits.

    In the same time on a processor, a large model sees a third of the rows, and alone does little
    better. As a second network it adds more than a twin of the first would.
    """
    large, *smaller = _suited_to(texts)
    characters = sum(min(len(text), WINDOW_CHARACTERS) for text in texts)
    epochs = core_seconds * _MEDIUM_CHARACTERS_A_CORE_SECOND / max(characters, 1)
    smaller = [name for name in smaller if epochs >= 0.5 or name != MEDIUM_ENGLISH]
    return [large, *smaller] if may_be_large and epochs >= 3 else smaller


def find_trainable(name: str) -> Checkpoint:
    require_extra("deep", "tensorflow", "Fine-tuning")
    checkpoint = find_checkpoint(name, (SAFETENSORS,))
    if checkpoint.weights is None:
        raise InputError(
            f"Fine-tuning needs {SAFETENSORS}, and {name} has none. Name another as `encoder`."
        )
    return checkpoint


def open_encoder(name: str) -> Encoder:
    """A Hugging Face model, or a folder laid out like one, as a feature block.

    A model stays at the revision that was first fetched, so its vectors do not change between
    runs and opening it again needs no network. A folder is read again when its files change.
    """
    formats = (*ONNX, SAFETENSORS)
    local = find_checkpoint(name, formats) if Path(name).expanduser().is_dir() else None
    key = hashlib.sha256(f"{_RECIPE} {local.revision if local else name}".encode())
    folder = cache_folder() / "encoders" / key.hexdigest()[:16]
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises if it may not look
        _save_atomically(_prepare(local or _fetch(name, formats)), folder)
    return replace(parts.load(Encoder, folder), name=name)


def _suited_to(texts: list[str]) -> list[str]:
    if is_english(texts):
        return [LARGE_ENGLISH, MEDIUM_ENGLISH, ENGLISH]
    return [LARGE_MULTILINGUAL, MULTILINGUAL]


def _fetch(name: str, formats: tuple[str, ...]) -> Checkpoint:
    checkpoint = find_checkpoint(name, formats)
    if name in _ONNX_COPIES and checkpoint.weights == checkpoint.folder / SAFETENSORS:
        return replace(checkpoint, weights=find_checkpoint(_ONNX_COPIES[name], ONNX).weights)
    return checkpoint


def _prepare(checkpoint: Checkpoint) -> Encoder:
    name, tokenizer, pooling = checkpoint.name, checkpoint.tokenizer(), checkpoint.pooling()
    if checkpoint.weights is None:
        raise InputError(
            f"An encoder needs {ONNX[0]} or {SAFETENSORS}, and {name} has neither. "
            "Name another as `encoder`."
        )
    network: Network | None = None
    if checkpoint.weights.suffix != ".onnx":
        require_extra("deep", "tensorflow", f"Converting {name} to ONNX")
        with run_in_child("textmill.neural.bert:convert", checkpoint) as converted:
            (network,) = converted
    try:
        network = network or _read_onnx(checkpoint.weights)
        encoder = Encoder(name, checkpoint.revision, network, tokenizer, pooling)
        encoder.transform(Batch(["A first text."]))
    except Exception as error:  # ONNX Runtime and the tokenizer have no narrower base class
        raise InputError(
            f"{name} does not run as a sentence encoder ({error}). Name another as `encoder`."
        ) from error
    return encoder


def _read_onnx(path: Path) -> Network:
    import onnx

    from textmill.neural.quantise import quantise

    return quantise(onnx.load(path))


def _save_atomically(encoder: Encoder, folder: Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            parts.save(encoder, Path(scratch, "encoder"))
            Path(scratch, "encoder").rename(folder)
    except OSError as error:
        if not os.path.isdir(folder):  # noqa: PTH112 - else another process has just saved the same
            raise unwritable_cache(folder.parent, error) from error

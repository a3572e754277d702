"""The default encoders, the choice between them, and their conversion to 8-bit ONNX."""

import hashlib
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from textmill import parts
from textmill.data.batch import Batch
from textmill.errors import require_extra
from textmill.neural.checkpoint import ONNX, SAFETENSORS, Checkpoint, find_checkpoint
from textmill.neural.child import run_in_child
from textmill.neural.download import download, unwritable_cache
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
# For a large encoder, the small one that answers first. It takes about a sixth of the time.
MIDDLE_ENCODERS = {LARGE_ENGLISH: ENGLISH}
# For a large encoder, one of the same size that makes other mistakes. Few labels need both.
SECOND_ENCODERS = {LARGE_ENGLISH: "sentence-transformers/all-mpnet-base-v2"}
_ONNX_COPIES = {ENGLISH: "Xenova/all-MiniLM-L6-v2"}  # for mirrors that lack the publisher's file
# Speeds on a recent processor.
_MEDIUM_CHARACTERS_A_CORE_SECOND = 4_000  # of fine-tuning
_LARGE_CHARACTERS_A_CORE_SECOND = 9_000  # of encoding
_FORMATS = (*ONNX, SAFETENSORS)
_CACHE_VERSION = 1  # raise it when the same files would be converted differently


def encoders_to_freeze(
    texts: list[str], core_seconds: float, max_windows: int = MAX_WINDOWS
) -> list[str]:
    """The encoders that could encode these texts in this time, the most accurate first."""
    large, *smaller = _for_language_of(texts)
    characters = sum(min(len(text), max_windows * WINDOW_CHARACTERS) for text in texts)
    is_affordable = core_seconds * _LARGE_CHARACTERS_A_CORE_SECOND >= characters
    # Converting a model takes about four times its file's size, beside the rest of the run.
    fits_in_memory = memory_limit() >= (3e9 if large == LARGE_ENGLISH else 6e9)
    return [large, *smaller] if is_affordable and fits_in_memory else smaller


def encoders_to_fine_tune(
    texts: list[str], core_seconds: float, *, may_be_large: bool = False
) -> list[str]:
    """The encoders that are worth fine-tuning in this time, the largest first.

    In the same time, the large model sees a third as many rows, so alone it does little better.
    As the second of two networks, it adds more than another of the first's size would.
    """
    large, *smaller = _for_language_of(texts)
    characters = sum(min(len(text), WINDOW_CHARACTERS) for text in texts)
    epochs = core_seconds * _MEDIUM_CHARACTERS_A_CORE_SECOND / max(characters, 1)
    smaller = [name for name in smaller if epochs >= 0.5 or name != MEDIUM_ENGLISH]
    return [large, *smaller] if may_be_large and epochs >= 3 else smaller


def find_trainable(name: str) -> Checkpoint:
    """The files that are needed to fine-tune a model, downloaded if need be."""
    require_extra("deep", "tensorflow", "Fine-tuning")
    checkpoint = find_checkpoint(name, (SAFETENSORS,))
    if checkpoint.weights is None:
        raise checkpoint.unusable(f"needs {SAFETENSORS} to be fine-tuned")
    return checkpoint


def open_encoder(name: str, max_windows: int = MAX_WINDOWS) -> Encoder:
    """A Hugging Face model, or a folder laid out like one, as a feature block.

    A model stays at the revision that was first fetched, so its vectors do not change between
    runs and opening it again needs no network. A folder is read again when its files change.
    """
    local = find_checkpoint(name, _FORMATS) if Path(name).expanduser().is_dir() else None
    if local:  # its digest does not cover its modules
        local.check_modules()
    folder = _converted_copy(local.revision if local else name)
    if not os.access(folder, os.R_OK):
        _save_atomically(_prepare(local or _fetch(name, _FORMATS)), folder)
    return replace(parts.load(Encoder, folder), name=name, max_windows=max_windows)


def check_encoder(name: str) -> None:
    """Raise if the folder is not an encoder, or the hub has no such model. Downloads nothing."""
    if Path(name).expanduser().is_dir():
        open_encoder(name)
    elif not os.access(_converted_copy(name), os.R_OK):
        download(name, (), _FORMATS, dry_run=True)


def _converted_copy(name_or_digest: str) -> Path:
    key = hashlib.sha256(f"{_CACHE_VERSION} {name_or_digest}".encode())
    return cache_folder() / "encoders" / key.hexdigest()[:16]


def _for_language_of(texts: list[str]) -> list[str]:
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
    checkpoint.check_modules()
    if checkpoint.weights is None:
        raise checkpoint.unusable(f"needs {ONNX[0]} or {SAFETENSORS}")
    prompt = checkpoint.prompt()
    network: Network | None = None
    if checkpoint.weights.suffix != ".onnx":
        require_extra("deep", "tensorflow", f"Converting {name} to ONNX")
        with run_in_child("textmill.neural.bert:convert", checkpoint) as converted:
            (network,) = converted
    try:
        network = network or _read_onnx(checkpoint.weights)
        encoder = Encoder(name, checkpoint.revision, network, tokenizer, pooling, prompt=prompt)
        encoder.transform(Batch(["A first text."]))
    except Exception as error:  # ONNX Runtime and the tokenizer have no narrower base class
        raise checkpoint.unusable(f"does not run as a sentence encoder ({error})") from error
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
        if not os.access(folder, os.R_OK):  # otherwise another process has just saved the same
            raise unwritable_cache(folder.parent, error) from error

"""A pretrained model's files, in Hugging Face's layout: fetched by name, or in a user's folder."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from textmill.errors import InputError
from textmill.neural.download import download
from textmill.neural.encoder import POOLINGS

SAFETENSORS = "model.safetensors"
ONNX = ("onnx/model.onnx", "model.onnx")
_CONFIG, _TOKENIZER, _POOLING = "config.json", "tokenizer.json", "1_Pooling/config.json"
_MODULES, _PROMPTS = "modules.json", "config_sentence_transformers.json"
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
_POOLING_FLAGS = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}


@dataclass(frozen=True)
class Checkpoint:
    """The local files of a pretrained model."""

    name: str
    revision: str  # the hub's commit, or a digest of a folder's files
    folder: Path
    weights: Path | None  # None if it has none in a format that was asked for

    def unusable(self, reason: str) -> InputError:
        return InputError(f"The encoder {self.name} {reason}. Name another as `encoder`.")

    def config(self) -> dict[str, Any]:
        return self._json(_CONFIG)

    def tokenizer(self) -> bytes:
        """The tokenizer's JSON, without the indentation that is half of its size."""
        compact = json.dumps(self._json(_TOKENIZER), ensure_ascii=False, separators=(",", ":"))
        return compact.encode()

    def pooling(self) -> str:
        """How tokens' vectors become a text's: as its Sentence Transformers settings say."""
        if not (self.folder / _POOLING).is_file():
            return "mean"
        settings = self._json(_POOLING)
        flagged = (
            mode for flag, mode in _POOLING_FLAGS.items() if settings.get(f"pooling_mode_{flag}")
        )
        pooling = str(settings.get("pooling_mode") or next(flagged, None))
        if pooling not in POOLINGS:
            raise self.unusable(f"must pool its tokens by one of: {', '.join(POOLINGS)}")
        return pooling

    def prompt(self) -> str:
        """What its Sentence Transformers settings put before each text that is to be classified."""
        if not (self.folder / _PROMPTS).is_file():
            return ""
        settings = self._json(_PROMPTS)
        prompts = {name.lower(): text for name, text in (settings.get("prompts") or {}).items()}
        default = str(settings.get("default_prompt_name")).lower()
        return str(prompts.get("classification") or prompts.get(default) or "")

    def check_modules(self) -> None:
        """Raise if its vectors need a step that textmill lacks, such as a Dense module."""
        if (self.folder / _MODULES).is_file():
            kinds = self._json(_MODULES, lambda modules: {m["type"]: m for m in modules})
            for kind in (each.rpartition(".")[2] for each in kinds):
                if kind not in _KNOWN_MODULES:
                    raise self.unusable(f"has a {kind} module, which textmill cannot run")
        has_pooling = (self.folder / _POOLING).is_file()
        if self.prompt() and has_pooling and self._json(_POOLING).get("include_prompt") is False:
            raise self.unusable("leaves its prompt out of the pooling, which textmill cannot do")

    def _json(self, file: str, as_dict: Callable[[Any], dict[str, Any]] = dict) -> dict[str, Any]:
        try:
            return as_dict(json.loads((self.folder / file).read_bytes()))
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise self.unusable(f"needs a readable {file}") from error


def find_checkpoint(name: str, formats: tuple[str, ...]) -> Checkpoint:
    """A folder or a hub model, with its weights in the first of these files that it has."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = download(name, (_CONFIG, _TOKENIZER, _POOLING, _MODULES, _PROMPTS), formats)
        return Checkpoint(name, folder.name, folder, _first_file(folder, formats))
    weights = _first_file(folder, formats)
    # A large ONNX model keeps its weights beside it, in a file such as model.onnx_data.
    weight_files = sorted(weights.parent.glob(f"{weights.name}*")) if weights else []
    digest = hashlib.sha256()
    for path in (folder / _CONFIG, folder / _TOKENIZER, folder / _POOLING, *weight_files):
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    checkpoint = Checkpoint(name, "", folder, weights)
    digest.update(checkpoint.prompt().encode())
    return replace(checkpoint, revision=digest.hexdigest()[:40])


def _first_file(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)

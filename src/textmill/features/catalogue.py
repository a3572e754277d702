"""The keys with which a job asks for feature blocks, and the blocks that they give.

A new block needs a key in `Features` and a line in `BlockFactory.blocks`. Importing it here also
lets a saved model that holds it be loaded.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import AfterValidator, Field

from textmill.config.reading import Settings
from textmill.data.inputs import Inputs
from textmill.errors import InputError
from textmill.features.base import Block
from textmill.features.columns import column_block
from textmill.features.counting import Unit
from textmill.features.length import TextLength
from textmill.features.lexicon import LexiconCounts
from textmill.features.ngrams import Ngrams, Weighting
from textmill.features.vectors import WordVectors

B = TypeVar("B", bound=Block)


def _check_order(sizes: str) -> str:
    if sizes[0] > sizes[-1]:
        raise ValueError("the smaller size comes first, as in 1-2")
    return sizes


_Sizes = Annotated[str, Field(pattern=r"^[1-9](-[1-9])?$"), AfterValidator(_check_order)]


class Features(Settings):
    """The settings that decide the feature matrix. Trials that agree on them share one matrix."""

    steps: tuple[str, ...] = ()
    words: _Sizes | None = "1-2"
    chars: _Sizes | None = "2-5"
    title: bool = False  # count the n-grams of each text's first line apart, as well
    weighting: Weighting = "sublinear"
    min_df: float = Field(1, gt=0)
    max_df: float = Field(1.0, gt=0, le=1)
    max_terms: int | None = Field(None, ge=1)
    lexicons: tuple[str, ...] = ()
    vectors: str | None = None
    vector_weighting: Literal["sum", "tfidf"] = "sum"
    length: bool = False
    column_parts: tuple[str, ...] = ()  # such as `date.month`; a column not named gives all it has
    encoded: bool = False

    def ngrams(self, unit: Unit, sizes: str) -> Ngrams:
        low, high = int(sizes[0]), int(sizes[-1])
        return Ngrams(unit, low, high, self.weighting, self.min_df, self.max_df, self.max_terms)


@dataclass(frozen=True)
class BlockFactory:
    """Builds unfitted blocks. It keeps what it read from files, which a Dask worker may lack."""

    inputs: Inputs
    encoder: Block | None = None
    _loaded: dict[Hashable, Block] = field(default_factory=dict)

    def blocks(self, features: Features) -> list[Block]:
        sizes: dict[Unit, str | None] = {"words": features.words, "chars": features.chars}
        ngrams = [features.ngrams(unit, each) for unit, each in sizes.items() if each]
        blocks: list[Block] = [*ngrams]
        if features.title:
            blocks += [replace(block, of_title=True) for block in ngrams]
        if features.lexicons:
            blocks.append(self._load(LexiconCounts.from_files, features.lexicons))
        if features.vectors:
            vectors = self._load(WordVectors.from_file, features.vectors)
            tfidf = replace(features.ngrams("words", "1"), weighting="tfidf")
            is_weighted = features.vector_weighting == "tfidf"
            blocks.append(replace(vectors, terms=tfidf if is_weighted else None))
        if features.length:
            blocks.append(TextLength())
        blocks += self._columns(features.column_parts)
        if features.encoded and self.encoder:
            blocks.append(self.encoder)
        return blocks

    def _columns(self, column_parts: tuple[str, ...]) -> list[Block]:
        parts: dict[str, list[str]] = {name: [] for name in self.inputs.features}
        for setting in column_parts:
            name, _, part = setting.rpartition(".")
            if name not in parts:
                raise InputError(
                    f"`column_parts` takes FEATURE.PART, and {setting!r} names no feature."
                )
            parts[name].append(part)
        return [column_block(name, self.inputs.features[name], parts[name]) for name in parts]

    def _load(self, read: Callable[[Any], B], files: Hashable) -> B:
        if (read, files) not in self._loaded:
            self._loaded[read, files] = read(files)
        return cast(B, self._loaded[read, files])

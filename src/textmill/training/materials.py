"""From a candidate's settings to its text steps and feature blocks."""

from dataclasses import dataclass, replace

from textmill.config.candidate import Candidate, Features, ngram_sizes
from textmill.data.inputs import Inputs
from textmill.errors import InputError
from textmill.features.base import Block
from textmill.features.columns import column_block
from textmill.features.counting import Unit
from textmill.features.length import TextLength
from textmill.features.lexicon import LexiconCounts
from textmill.features.ngrams import Ngrams
from textmill.features.vectors import WordVectors
from textmill.text import Chain, build_chain


@dataclass(frozen=True)
class Materials:
    """All that a search needs from files, read up front: a worker may have no such files."""

    inputs: Inputs
    chains: dict[tuple[str, ...], Chain]
    lexicons: dict[tuple[str, ...], LexiconCounts]
    vectors: dict[str, WordVectors]
    encoder: Block | None = None

    @classmethod
    def for_candidates(cls, candidates: list[Candidate], inputs: Inputs) -> "Materials":
        for part in {part for each in candidates for part in each.column_parts}:
            if part.rpartition(".")[0] not in inputs.features:
                raise InputError(
                    f"`column_parts` takes FEATURE.PART, and {part!r} names no feature."
                )
        chains = {each.steps for each in candidates} | {()}
        lexicons = {each.lexicons for each in candidates if each.lexicons}
        vectors = {each.vectors for each in candidates if each.vectors}
        return cls(
            inputs,
            {steps: build_chain(steps) for steps in chains},
            {names: LexiconCounts.from_files(names) for names in lexicons},
            {name: WordVectors.from_file(name) for name in vectors},
        )

    def blocks(self, features: Features) -> list[Block]:
        """Unfitted. A new kind of block is a key of `Features` and a line here."""
        blocks: list[Block] = []
        if features.words:
            blocks.append(_ngrams("words", features.words, features))
        if features.chars:
            blocks.append(_ngrams("chars", features.chars, features))
        if features.lexicons:
            blocks.append(self.lexicons[features.lexicons])
        if features.vectors:
            weighted = features.vector_weighting == "tfidf"
            terms = replace(_ngrams("words", "1", features), weighting="tfidf")
            blocks.append(
                replace(self.vectors[features.vectors], terms=terms if weighted else None)
            )
        if features.length:
            blocks.append(TextLength())
        for name, kind in self.inputs.features.items():
            wanted = [part.rpartition(".") for part in features.column_parts]
            blocks.append(column_block(name, kind, [part for of, _, part in wanted if of == name]))
        if features.encoded and self.encoder:
            blocks.append(self.encoder)
        return blocks


def _ngrams(unit: Unit, sizes: str, features: Features) -> Ngrams:
    return Ngrams(
        unit,
        *ngram_sizes(sizes),
        features.weighting,
        features.min_df,
        features.max_df,
        features.max_terms,
    )

"""The features that labelled rows, unlabelled rows and class names share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from textmill.arrays import Floats, Matrix
from textmill.data.batch import Batch
from textmill.features.base import Block
from textmill.features.catalogue import Features
from textmill.features.reduction import side_by_side
from textmill.neural.cache import embed
from textmill.neural.encoder import Encoder
from textmill.training.encoders import second_encoder
from textmill.training.scarcity import MANY_ROWS, has_enough_unlabelled
from textmill.training.spreading import spread_encoder
from textmill.training.stages import encode_labelled
from textmill.training.state import SearchState

_MOST_UNLABELLED_ROWS, _MOST_UNLABELLED_CHARACTERS = 10_000, 2_000_000
# How much unlabelled text n-grams can self-train on in every fold, for each second of the budget.
_NGRAM_CHARACTERS_A_SECOND = 30_000


@dataclass(frozen=True)
class SharedFeatures:
    """Fitted blocks, and their matrix for each kind of text. No label was used to fit them."""

    blocks: list[Block]
    labelled: Matrix
    unlabelled: Matrix  # as many rows as there was time for
    names: Matrix  # zeros for a class whose name is not words

    @property
    def are_vectors(self) -> bool:
        return not sparse.issparse(self.names)

    @cached_property
    def typical(self) -> Matrix:
        """The largest of the three matrices, as a sample of the rows that the model will see."""
        return max(self.labelled, self.unlabelled, self.names, key=lambda rows: rows.shape[0])


def shared_features(state: SearchState, names: list[str]) -> SharedFeatures:
    """The vectors of one or two encoders or, if there is none, n-grams."""
    data, pool = state.split.train, []
    if has_enough_unlabelled(data) or not len(data):
        pool = data.unlabelled.batch.texts[:_MOST_UNLABELLED_ROWS]  # they are in random order
    if not (state.encoder and state.encoder.name in state.vectors):
        limit = min(_MOST_UNLABELLED_CHARACTERS, _NGRAM_CHARACTERS_A_SECOND * state.job.seconds)
        return _ngrams(state, _first_characters(pool, limit), names)
    encoders = [state.encoder]
    second = second_encoder(state) if len(data) <= MANY_ROWS else None
    if second and encode_labelled(state, second, share=0.5):
        encoders.append(second)
    # With several labels for a text, unlabelled rows serve only to centre and scale the scores.
    pool = pool[:500] if data.multilabel else pool
    return _vectors(state, encoders, _first_characters(pool, _MOST_UNLABELLED_CHARACTERS), names)


def _ngrams(state: SearchState, pool: list[str], names: list[str]) -> SharedFeatures:
    settings, labelled = state.space.nearest({})[1], state.split.train.batch.texts
    features = Features(min_df=settings.min_df, max_terms=settings.max_terms)
    batch, blocks, matrices = Batch([*labelled, *pool, *names]), [], []
    for block in (features.ngrams("words", "1-2"), features.ngrams("chars", "2-5")):
        counts = block.extract(batch)
        blocks.append(block.fit(counts))
        matrices.append(blocks[-1].encode(counts))
    matrix, first, last = side_by_side(matrices), len(labelled), len(labelled) + len(pool)
    return SharedFeatures(list(blocks), matrix[:first], matrix[first:last], matrix[last:])


def _vectors(
    state: SearchState, encoders: list[Encoder], pool: list[str], names: list[str]
) -> SharedFeatures:
    blocks: list[Block] = []
    matrices, is_named = [], np.array([bool(name) for name in names])
    for encoder, unlabelled in zip(encoders, _encode_pool(state, encoders, pool), strict=True):
        rows, named = (state.vectors[encoder.name], unlabelled), embed(encoder, names)
        assert named is not None
        block = encoder.fit(np.vstack([*rows, named[is_named]]))
        block = replace(block, gain_=block.gain_ / len(encoders) ** 0.5)
        named = block.encode(named) * is_named[:, None]
        # All names differ from texts in the same way, so subtract their mean. Subtract only half,
        # since with two classes the whole mean would leave two opposite vectors.
        named[is_named] -= named.sum(axis=0) / max(is_named.sum(), 1) / 2
        blocks.append(block)
        matrices.append([*map(block.encode, rows), named])
    return SharedFeatures(blocks, *map(np.hstack, zip(*matrices, strict=True)))


def _encode_pool(state: SearchState, encoders: list[Encoder], pool: list[str]) -> list[Floats]:
    """Each encoder's vectors for as many of the texts as the budget allows."""
    deadline, done = state.budget.deadline(share=0.85), 0
    chunks = [[state.vectors[each.name][:0] for each in encoders]]
    encoders = [spread_encoder(each, state.workers) for each in encoders]
    while texts := pool[done : done + int(np.clip(done, 100, 1_000))]:
        state.listener.on_status(f"Encoding {done:,} of {len(pool):,} unlabelled texts")
        found = (embed(each, texts, deadline=deadline) for each in encoders)
        if len(chunk := [each for each in found if each is not None]) < len(encoders):
            state.note(
                f"There was time to encode {done:,} of {len(pool):,} unlabelled texts. "
                "Raise --budget to learn from more."
            )
            break
        chunks.append(chunk)
        done += len(texts)
    return [np.vstack(each) for each in zip(*chunks, strict=True)]


def _first_characters(texts: list[str], limit: float) -> list[str]:
    """The first texts, up to the one that takes them past this many characters."""
    return texts[: np.searchsorted(np.cumsum([len(text) for text in texts]), limit) + 1]

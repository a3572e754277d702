"""Featurising that each worker of a cluster would otherwise repeat: done once, a piece on each."""

import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import chain as joined
from typing import Any

import numpy as np

from textmill.arrays import Floats
from textmill.data.batch import Batch
from textmill.neural.encoder import Encoder
from textmill.text import Chain
from textmill.training.workers import Workers, map_in_order
from textmill.training.workspace import Workspace

_PIECES_A_SLOT = 2  # so that a slow worker holds the others up less


def with_cleaned_texts(workspace: Workspace, workers: Workers, deadline: float) -> Workspace:
    """Chains that the deadline leaves no time for are run by the trials that want them."""
    if not workers.remote:
        return workspace  # threads share one cache, which fills as trials need it
    texts = workers.share(workspace.batch).texts
    ready: dict[Hashable, Any] = {}
    for steps, chain in workspace.materials.chains.items():
        if steps and time.monotonic() < deadline:
            shared, pieces = workers.share(chain), _pieces(len(texts), workers)
            cleaned = map_in_order(workers, _clean, pieces, shared, texts)
            ready[steps] = workers.share(list(joined.from_iterable(cleaned)))
    return replace(workspace, ready=workspace.ready | ready)


def spread_encoder(encoder: Encoder, workers: Workers) -> Encoder:
    """An encoder that gives the same vectors, and makes them on the workers. It is never saved."""
    if not workers.remote:
        return encoder
    shared = workers.share(encoder)
    # Load it everywhere now, so that its pace is not judged by its first, slow call.
    list(map_in_order(workers, Encoder.extract, [Batch([])] * workers.slots, shared))
    settings = {each.name: getattr(encoder, each.name) for each in fields(encoder)}
    return _SpreadEncoder(**settings, shared=shared, workers=workers)


@dataclass(frozen=True, eq=False)
class _SpreadEncoder(Encoder):
    shared: Encoder
    workers: Workers

    def extract(self, batch: Batch) -> Floats:
        pieces = (Batch(batch.texts[piece]) for piece in _pieces(len(batch), self.workers))
        vectors = map_in_order(self.workers, Encoder.extract, pieces, self.shared)
        return np.concatenate(list(vectors))


def _clean(chain: Chain, texts: list[str], piece: slice) -> list[str]:
    return chain.apply(texts[piece])


def _pieces(count: int, workers: Workers) -> Iterator[slice]:
    """At least one, even of nothing."""
    size = count // (_PIECES_A_SLOT * workers.slots) + 1
    return (slice(start, start + size) for start in range(0, max(count, 1), size))

"""Splits text cleaning and encoding among a cluster's workers, so that none repeats another's."""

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

_CHUNKS_PER_SLOT = 2  # so that a slow worker holds the others up less


def with_cleaned_texts(workspace: Workspace, workers: Workers, deadline: float) -> Workspace:
    """Return the workspace with its texts already cleaned by each chain of text steps.

    A chain that is not reached by the deadline is left to the trials that use it.
    """
    if not workers.remote:
        return workspace  # threads share one cache, which fills as trials need it
    texts = workers.share(workspace.batch).texts
    ready: dict[Hashable, Any] = {}
    for steps, chain in workspace.chains.items():
        if steps and time.monotonic() < deadline:
            shared, chunks = workers.share(chain), _chunks(len(texts), workers)
            cleaned = map_in_order(workers, _clean, chunks, shared, texts)
            ready[steps] = workers.share(list(joined.from_iterable(cleaned)))
    return replace(workspace, ready=workspace.ready | ready)


def spread_encoder(encoder: Encoder, workers: Workers) -> Encoder:
    """Return an equivalent encoder that runs on the workers. It must not be saved."""
    if not workers.remote:
        return encoder
    shared = workers.share(encoder)
    # Load it on every worker now, or loading would count against its measured speed.
    list(map_in_order(workers, Encoder.extract, [Batch([])] * workers.slots, shared))
    settings = {each.name: getattr(encoder, each.name) for each in fields(encoder)}
    return _SpreadEncoder(**settings, shared=shared, workers=workers)


@dataclass(frozen=True, eq=False)
class _SpreadEncoder(Encoder):
    shared: Encoder
    workers: Workers

    def extract(self, batch: Batch) -> Floats:
        chunks = (Batch(batch.texts[chunk]) for chunk in _chunks(len(batch), self.workers))
        vectors = map_in_order(self.workers, Encoder.extract, chunks, self.shared)
        return np.concatenate(list(vectors))


def _clean(chain: Chain, texts: list[str], chunk: slice) -> list[str]:
    return chain.apply(texts[chunk])


def _chunks(count: int, workers: Workers) -> Iterator[slice]:
    """Return slices that split `count` rows among the workers. Zero rows give one empty slice."""
    size = count // (_CHUNKS_PER_SLOT * workers.slots) + 1
    return (slice(start, start + size) for start in range(0, max(count, 1), size))

"""Processes many texts on every core, in pieces that fit the processor's cache."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from textmill.system.environment import cores

T = TypeVar("T")
_PIECE_CHARACTERS = 100_000
_PIECES_AHEAD = 32  # bounds the results that wait for a slow consumer


def map_pieces(function: Callable[[slice], T], texts: list[str]) -> Iterator[T]:
    """Call `function` on consecutive slices of `texts`, and yield the results in order."""
    if sum(map(len, texts)) + len(texts) <= _PIECE_CHARACTERS:
        yield function(slice(None))
        return
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    cuts = np.flatnonzero(np.diff(ends // _PIECE_CHARACTERS)) + 1
    pieces = [slice(*bounds) for bounds in pairwise([0, *cuts.tolist(), len(texts)])]
    with ThreadPoolExecutor(cores()) as threads:
        for first in range(0, len(pieces), _PIECES_AHEAD):
            yield from threads.map(function, pieces[first : first + _PIECES_AHEAD])

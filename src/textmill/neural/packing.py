"""Sequence packing: several texts to a line, in batches of one shape with almost no padding."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from textmill.arrays import Array

_MISSES = 8  # a batch counts as full once this many texts have not fitted in it
_MAX_TOKENS = 2048


@dataclass(frozen=True)
class Packed:
    """One batch of packed texts. Each array is lines x width."""

    rows: list[int]  # the texts in it
    ids: Array
    positions: Array  # within the token's own text
    segments: Array  # the text's place in `rows`, or -1 for padding


def batch_shape(lengths: list[int], texts: int) -> tuple[int, int]:
    """The lines and width of a batch of about this many texts. Wide lines slow attention."""
    width = 32 * math.ceil(np.quantile(lengths, 0.99) / 32)
    tokens = min(texts * np.minimum(lengths, width).mean(), _MAX_TOKENS)
    return math.ceil(tokens / width), width


def pack(sequences: Iterable[tuple[int, list[int]]], shape: tuple[int, int]) -> Iterator[Packed]:
    """Batches of the numbered sequences, in nearly the order given."""
    lines, width = shape
    waiting = deque(sequences)
    while waiting:
        batch = Packed([], np.zeros(shape, int), np.zeros(shape, int), np.full(shape, -1, np.int32))
        used = np.zeros(lines, int)
        missed: list[tuple[int, list[int]]] = []
        while waiting and len(missed) < _MISSES:
            row, ids = waiting.popleft()
            if len(ids) > width:
                ids = ids[: width - 1] + ids[-1:]  # the last is the end token
            fitting = np.flatnonzero(used + len(ids) <= width)
            if not fitting.size:
                missed.append((row, ids))
                continue
            line = fitting[used[fitting].argmax()]
            place = line, slice(used[line], used[line] + len(ids))
            batch.ids[place] = ids
            batch.positions[place] = np.arange(len(ids))
            batch.segments[place] = len(batch.rows)
            batch.rows.append(row)
            used[line] += len(ids)
        waiting.extendleft(reversed(missed))
        yield batch

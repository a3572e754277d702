"""Counts of word and character n-grams. A term is known by a 64-bit hash, never built as a string.

Saved models hold these hashes, so the hash function is part of the saved format.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from textmill.arrays import Array, Rows
from textmill.features.term_index import TermIndex
from textmill.system.compiled import compiled
from textmill.system.parallel import map_pieces
from textmill.text.tokens import Characters, find_tokens, normalise, to_characters

Unit = Literal["words", "chars"]
_SEED = np.uint64(0xCBF29CE484222325)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PADDING = np.uint64(ord(" "))


@dataclass(frozen=True)
class Counts:
    """A sparse table of texts x terms, with the hash of each column's term."""

    terms: Array
    matrix: csr_array

    def __getitem__(self, rows: Rows) -> "Counts":
        return Counts(self.terms, self.matrix[rows])


def count_each(texts: Characters, unit: Unit, low: int, high: int) -> tuple[Array, Array, Array]:
    """The hashes and counts of each text's n-grams, and the offset at which each text starts."""
    codes, roles, bounds = texts
    of_characters = unit == "chars"
    return _count(codes, *find_tokens(roles, bounds, of_characters), of_characters, low, high)


def count_together(texts: list[str], unit: Unit, low: int, high: int) -> Counts:
    """The n-gram counts of the texts, with one column for each distinct term."""
    index = TermIndex(np.empty(0, np.uint64))
    columns, counts, sizes = [], [], [np.zeros(1, np.int32)]

    def count(rows: slice) -> tuple[Array, Array, Array]:
        return count_each(to_characters(normalise(texts[rows])), unit, low, high)

    for piece in map_pieces(count, texts):
        columns.append(index.add(piece[0]))
        counts.append(piece[1].copy())  # a view would keep the kernel's larger buffer alive
        sizes.append(np.diff(piece[2]))
    bounds = np.cumsum(np.concatenate(sizes), dtype=np.int32)
    terms = index.terms()
    entries = (np.concatenate(counts), np.concatenate(columns), bounds)
    return Counts(terms, csr_array(entries, shape=(len(texts), len(terms))))


def hash_words(words: list[str]) -> Array:
    """The hash that each word has as a 1-gram."""
    codes, _, bounds = to_characters(normalise(words))
    return _count(codes, bounds[:-1], bounds[1:], np.arange(len(bounds)), False, 1, 1)[0]


@compiled
def _mix(state: np.uint64, symbol: np.uint64) -> np.uint64:
    state = (state ^ symbol) * _MULTIPLIER
    return state ^ (state >> np.uint64(32))


@compiled
def _hash_runs(symbols: Array, low: int, high: int, hashes: Array, found: int) -> int:
    """Append the hash of every run of `low` to `high` symbols. Returns the new count."""
    for start in range(len(symbols)):
        state = _SEED
        for size in range(1, min(high, len(symbols) - start) + 1):
            state = _mix(state, symbols[start + size - 1])
            if size >= low:
                hashes[found] = state
                found += 1
    return found


@compiled
def _count(
    codes: Array,
    starts: Array,
    ends: Array,
    firsts: Array,
    of_characters: bool,
    low: int,
    high: int,
) -> tuple[Array, Array, Array]:
    most_symbols = len(codes) + 2 * len(starts) if of_characters else len(starts)
    symbols = np.empty(most_symbols, np.uint64)
    hashes = np.empty(most_symbols * (high - low + 1), np.uint64)
    counts = np.empty(len(hashes), np.float32)
    bounds = np.zeros(len(firsts), np.int32)
    slots = np.full(1, -1, np.int32)
    for text in range(len(firsts) - 1):
        first = found = int(bounds[text])
        for token in range(firsts[text], firsts[text + 1]):
            start, length = starts[token], ends[token] - starts[token]
            if of_characters:  # within one word padded with spaces, as scikit-learn's `char_wb`
                symbols[0] = symbols[length + 1] = _PADDING
                for offset in range(length):
                    symbols[offset + 1] = codes[start + offset]
                found = _hash_runs(symbols[: length + 2], min(low, length + 2), high, hashes, found)
            else:
                state = _SEED
                for offset in range(length):
                    state = _mix(state, np.uint64(codes[start + offset]))
                symbols[token - firsts[text]] = state
        if not of_characters:
            found = _hash_runs(symbols[: firsts[text + 1] - firsts[text]], low, high, hashes, found)
        while len(slots) < 4 * (found - first):
            slots = np.full(4 * len(slots), -1, np.int32)
        bounds[text + 1] = _merge_repeats(hashes, counts, first, found, slots)
    return hashes[: bounds[-1]], counts[: bounds[-1]], bounds


@compiled
def _merge_repeats(hashes: Array, counts: Array, first: int, last: int, slots: Array) -> int:
    """Keep one of each of `hashes[first:last]`, with its count. Returns their new end."""
    mask = np.uint64(len(slots) - 1)  # unsigned indices are faster
    kept = first
    for position in range(np.uint64(first), np.uint64(last)):
        term = hashes[position]
        slot = term & mask
        # A slot that points before `first` is left from an earlier text, and so is free.
        while slots[slot] >= first and hashes[np.uint32(slots[slot])] != term:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] >= first:
            counts[np.uint32(slots[slot])] += 1
        else:
            slots[slot], hashes[np.uint32(kept)], counts[np.uint32(kept)] = kept, term, 1
            kept += 1
    return kept

"""A hash table from a term's hash to its column, which Numba can use without the GIL."""

import numpy as np

from textmill.arrays import Array
from textmill.system.compiled import compiled

_SLOT = np.dtype([("term", np.uint64), ("column", np.int32)])
ABSENT = -1


class TermIndex:
    """Maps terms to columns, which are numbered in the order that their terms were added."""

    _size: int

    def __init__(self, terms: Array) -> None:
        self._fill(terms, room_for=len(terms))

    def add(self, terms: Array) -> Array:
        """The column of each term; a new term gets the next one."""
        if 2 * (self._size + len(terms)) > len(self._slots):
            self._fill(self.terms(), room_for=self._size + len(terms))
        columns, self._size = _add(self._slots, terms, self._size)
        return columns

    def find(self, terms: Array) -> Array:
        """The column of each term, or `ABSENT`."""
        return _find(self._slots, terms)

    def terms(self) -> Array:
        taken = self._slots[self._slots["column"] != ABSENT]
        terms = np.empty(self._size, np.uint64)
        terms[taken["column"]] = taken["term"]
        return terms

    def _fill(self, terms: Array, room_for: int) -> None:
        self._slots = np.empty(1 << (2 * room_for + 1).bit_length(), _SLOT)
        self._slots["column"] = ABSENT
        self._size = _add(self._slots, terms, 0)[1]


@compiled
def _slot_of(slots: Array, term: np.uint64) -> np.int64:
    mask = len(slots) - 1
    slot = np.int64(term) & mask
    while slots[slot]["column"] != ABSENT and slots[slot]["term"] != term:
        slot = (slot + 1) & mask
    return slot


@compiled
def _add(slots: Array, terms: Array, size: int) -> tuple[Array, int]:
    columns = np.empty(len(terms), np.int32)
    for position in range(len(terms)):
        slot = slots[_slot_of(slots, terms[position])]
        if slot["column"] == ABSENT:
            slot["term"], slot["column"] = terms[position], size
            size += 1
        columns[position] = slot["column"]
    return columns, size


@compiled
def _find(slots: Array, terms: Array) -> Array:
    columns = np.empty(len(terms), np.int32)
    # Most terms are settled by their first slot. This pass has no branch to mispredict, so the
    # processor waits for many slots at once.
    unsettled, count = np.empty(len(terms), np.uint32), np.uint64(0)
    for position in range(len(terms)):
        slot = slots[terms[position] & np.uint64(len(slots) - 1)]
        columns[position], unsettled[count] = slot["column"], position
        count += np.uint64((slot["term"] != terms[position]) & (slot["column"] != ABSENT))
    for position in unsettled[:count]:
        columns[position] = slots[_slot_of(slots, terms[position])]["column"]
    return columns

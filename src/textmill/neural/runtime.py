"""Runs a saved network on rows of token ids."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from textmill.arrays import Floats
from textmill.parts import Part
from textmill.system.environment import cores

_BATCH_TOKENS = 384  # larger batches fall out of the processor's cache, and are no faster
_FATAL_ONLY = 4


@dataclass(frozen=True, eq=False, repr=False)
class Network(Part, kind="network"):
    """An ONNX model whose input is `input_ids`, rows x tokens."""

    onnx: bytes

    def run(
        self, sequences: Sequence[list[int]], pool: Callable[[Floats], Floats] = np.asarray
    ) -> Floats:
        """The model's first output, pooled, for each of one or more sequences.

        Only sequences of the same length share a batch. So no time is spent on padding, and a
        sequence gives the same result whatever is beside it.
        """
        session = self._session

        def run_batch(rows: list[int]) -> Floats:
            ids = np.array([sequences[row] for row in rows], dtype=np.int64)
            known = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            inputs = {wanted.name: known[wanted.name] for wanted in session.get_inputs()}
            return pool(session.run(None, inputs)[0])

        batches = list(_equal_length_batches(sequences))
        if len(batches) == 1:
            return run_batch(batches[0])
        with ThreadPoolExecutor(cores()) as threads:
            outputs = np.concatenate(list(threads.map(run_batch, batches)))
        return outputs[np.argsort(np.concatenate(batches))]

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # One batch on each core is faster than sharing each out, and no thread spins.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
        options.log_severity_level = _FATAL_ONLY  # errors are raised as well
        return onnxruntime.InferenceSession(self.onnx, options, ["CPUExecutionProvider"])


def _equal_length_batches(sequences: Sequence[list[int]]) -> Iterator[list[int]]:
    by_length = defaultdict(list)
    for row, sequence in enumerate(sequences):
        by_length[len(sequence)].append(row)
    for length, rows in by_length.items():
        size = max(1, _BATCH_TOKENS // length)
        for start in range(0, len(rows), size):
            yield rows[start : start + size]

"""One stopwatch for textmill and the peers, whose environment lacks what `harness.py` imports."""

import time
from collections.abc import Callable
from typing import NamedTuple

_REPEATS = 5
_ENOUGH_SECONDS = 4  # a call that is slower than this gains little from being repeated


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float  # over all threads


def best_timing(call: Callable[[], object]) -> Timing:
    timings: list[Timing] = []
    while len(timings) < _REPEATS and sum(each.seconds for each in timings) < _ENOUGH_SECONDS:
        started, cpu_started = time.perf_counter(), time.process_time()
        call()
        timings.append(Timing(time.perf_counter() - started, time.process_time() - cpu_started))
    return min(timings)

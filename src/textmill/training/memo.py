"""A cache that threads share, so that costly work is done once however many trials want it."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Memo:
    """Computes each key's value once. With `most_bytes` it is an LRU cache, by values' `nbytes`."""

    def __init__(self, most_bytes: int | None = None) -> None:
        self._most_bytes = most_bytes
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._making: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            making = self._making[key]
        with making:
            with self._lock:
                if key in self._values:
                    self._values.move_to_end(key)
                    return cast(T, self._values[key])
            value = make()
            with self._lock:
                self._values[key] = value
                while len(self._values) > 1 and self._is_too_large():
                    self._values.popitem(last=False)
            return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()

    def _is_too_large(self) -> bool:
        if self._most_bytes is None:
            return False
        return sum(value.nbytes for value in self._values.values()) > self._most_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._most_bytes,)  # a worker is sent the data, and builds its own cache

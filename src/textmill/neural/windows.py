"""Cuts texts into the short runs of tokens that a network reads."""

import math
from functools import lru_cache
from typing import Any, TypeVar

from textmill.system.environment import cores
from textmill.text.normal_forms import normal_form

WINDOW_TOKENS = 128  # sentence encoders were trained on no more, and attention is quadratic
MAX_WINDOWS = 8
WINDOW_CHARACTERS = 500  # about one window of English

Run = TypeVar("Run", str, list[str], list[int])


def token_windows(tokenizer: bytes, texts: list[str], prompt: str = "") -> list[list[list[int]]]:
    """For each text, one or more windows: the start token, the prompt, token ids and the end."""
    compiled = _compile(tokenizer)
    *start, end = compiled.encode(prompt.rstrip()).ids
    start = start[: WINDOW_TOKENS // 2]
    encodings = compiled.encode_batch(
        [excerpts(text) for text in texts],
        add_special_tokens=False,
        encode_special_tokens=True,  # a "[SEP]" that someone typed is only text
    )
    return [
        [[*start, *window, end] for window in spread(encoding.ids, WINDOW_TOKENS - len(start) - 1)]
        for encoding in encodings
    ]


def excerpts(text: str) -> str:
    """The text or, if it is long, evenly spaced passages of it."""
    text = normal_form("NFC", text)
    if len(text) > MAX_WINDOWS * WINDOW_CHARACTERS:
        text = " ".join(spread(text, WINDOW_CHARACTERS))
    return text.encode(errors="replace").decode()  # the tokenizer refuses lone surrogates


def spread(run: Run, longest: int) -> list[Run]:
    """Equal windows that cover `run` or, if it is too long, `MAX_WINDOWS` evenly spaced ones."""
    if len(run) <= longest:
        return [run]
    count = min(math.ceil(len(run) / longest), MAX_WINDOWS)
    size = min(math.ceil(len(run) / count), longest)
    starts = (index * (len(run) - size) // (count - 1) for index in range(count))
    return [run[start : start + size] for start in starts]


@lru_cache(maxsize=2)  # compiling can take a second
def _compile(tokenizer: bytes) -> Any:
    import tokenizers

    tokenizers.set_max_threads(min(tokenizers.get_max_threads(), cores()))
    editable = tokenizers.Tokenizer.from_str(tokenizer.decode())
    editable.padding = editable.truncation = None
    return editable.compile()

"""Cuts texts into the short runs of tokens that a network reads."""

import math
from functools import lru_cache
from typing import Any, TypeVar

from textmill.system.environment import cores
from textmill.text.normal_forms import normal_form

WINDOW_TOKENS = 128  # sentence encoders were trained on no more, and attention is quadratic
MAX_WINDOWS = 8
WINDOW_CHARACTERS = 500  # about one window of English
_FEW_LONG_TEXTS = 0.1  # a share of the texts that costs little to read in full

Run = TypeVar("Run", str, list[str], list[int])


def windows_to_read(texts: list[str], has_titles: bool) -> int:
    """The most windows that a frozen encoder should read of texts like these.

    The middle of a long text adds little to its n-grams, and the time is better spent on a larger
    encoder. So it reads the start and the end, or only the start if a title opens the text.
    """
    if sum(len(text) > WINDOW_CHARACTERS for text in texts) <= _FEW_LONG_TEXTS * len(texts):
        return MAX_WINDOWS
    return 1 if has_titles else 2


def token_windows(
    tokenizer: bytes, texts: list[str], prompt: str = "", most: int = MAX_WINDOWS
) -> list[list[list[int]]]:
    """For each text, up to `most` windows: the start token, the prompt, token ids and the end."""
    compiled = _compile(tokenizer)
    *start, end = compiled.encode(prompt.rstrip()).ids
    start = start[: WINDOW_TOKENS // 2]
    encodings = compiled.encode_batch(
        [excerpts(text, most) for text in texts],
        add_special_tokens=False,
        encode_special_tokens=True,  # a "[SEP]" that someone typed is only text
    )
    longest = WINDOW_TOKENS - len(start) - 1
    return [
        [[*start, *window, end] for window in spread(encoding.ids, longest, most)]
        for encoding in encodings
    ]


def excerpts(text: str, most: int = MAX_WINDOWS) -> str:
    """The text or, if it is long, `most` evenly spaced passages of it."""
    text = normal_form("NFC", text)
    if len(text) > most * WINDOW_CHARACTERS:
        text = " ".join(spread(text, WINDOW_CHARACTERS, most))
    return text.encode(errors="replace").decode()  # the tokenizer refuses lone surrogates


def spread(run: Run, longest: int, most: int = MAX_WINDOWS) -> list[Run]:
    """Equal windows that cover `run` or, if it is too long, `most` evenly spaced ones."""
    if len(run) <= longest:
        return [run]
    count = min(math.ceil(len(run) / longest), most)
    size = min(math.ceil(len(run) / count), longest)
    starts = (index * (len(run) - size) // max(count - 1, 1) for index in range(count))
    return [run[start : start + size] for start in starts]


@lru_cache(maxsize=2)  # compiling can take a second
def _compile(tokenizer: bytes) -> Any:
    import tokenizers

    tokenizers.set_max_threads(min(tokenizers.get_max_threads(), cores()))
    editable = tokenizers.Tokenizer.from_str(tokenizer.decode())
    editable.padding = editable.truncation = None
    return editable.compile()

"""Small problems, and model folders cut from a real checkpoint."""

import itertools
import json
import math
import time

import numpy as np

from textmill.models.base import TextProblem

TOPICS = [
    ["soup", "bread", "cheese", "pasta", "salad", "curry", "noodles", "cake"],
    ["train", "bus", "tram", "ferry", "taxi", "plane", "bicycle", "truck"],
    ["dog", "cat", "horse", "rabbit", "goat", "parrot", "sheep", "donkey"],
]
FRAMES = ["the {} was late", "I like this {}", "is that your {} over there", "{} again", "a big {}"]
TEXTS = [frame.format(word) for frame in FRAMES for word in itertools.chain(*TOPICS)]


def mentions(texts):
    return np.array([[any(w in text.split() for w in topic) for topic in TOPICS] for text in texts])


def problem(*, multilabel=False, seconds=math.inf):
    """Which topics a text mentions. The validation texts have a frame of their own."""
    texts = TEXTS
    if multilabel:
        texts = TEXTS + [f"{a} and {b}" for a, b in zip(TEXTS, TEXTS[9:] + TEXTS[:9], strict=True)]
    validation = [f"I like that {word}" for word in itertools.chain(*TOPICS)]
    deadline = time.monotonic() + seconds
    return TextProblem(texts, mentions(texts), validation, multilabel, np.ones(3), 0, deadline)


def model_folder(checkpoint, folder, **changes):
    """The checkpoint as a user's folder, with changes to its config."""
    folder.mkdir(exist_ok=True)
    for name in ("model.safetensors", "tokenizer.json"):
        (folder / name).symlink_to(checkpoint.folder / name)
    (folder / "config.json").write_text(json.dumps(checkpoint.config() | changes))
    return str(folder)

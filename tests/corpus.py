"""Seeded, generated rows for tests that need more than the demo has."""

import random

import pandas as pd

TOPICS = ("billing", "delivery", "returns")
_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]


def _words(count, seed):
    pick = random.Random(seed)
    return ["".join(pick.choices(_SYLLABLES, k=3)) for _ in range(count)]


def telling_words(topic, vocabulary=150):
    return _words(vocabulary, topic)


def corpus(rows, topics=TOPICS, seed=0, vocabulary=150):
    """`text` and `label`. More rows teach more, and a longer corpus starts with the shorter one."""
    pick, common = random.Random(seed), _words(300, "common")
    telling = {topic: telling_words(topic, vocabulary) for topic in topics}
    records = []
    for _ in range(rows):
        topic = pick.choice(topics)
        words = pick.choices(common, k=pick.randint(4, 9)) + pick.choices(telling[topic], k=3)
        words += pick.choices(telling[pick.choice(topics)], k=1)
        pick.shuffle(words)
        records.append((" ".join(words), topic))
    return pd.DataFrame(records, columns=["text", "label"])

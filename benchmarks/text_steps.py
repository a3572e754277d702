"""Times the tweet-cleaning chain against the same steps built directly on NLTK.

Usage: python benchmarks/text_steps.py TWEETS.csv [MORE.csv]... [--text COLUMN] [--rows N]
"""

import argparse
import sys
import time
import unicodedata
from collections.abc import Callable

import nltk
import pandas as pd

from textmill.system.environment import cores
from textmill.text import build_chain

REPLACEMENTS = [
    "urls",
    "mentions",
    "emoticons",
    "laughter",
    "negations",
    "drop_numbers",
    "squeeze_repeats",
    "drop_punctuation",
    "drop_single_letters",
    "drop_non_english",
    "lower",
]


def plain(texts: list[str]) -> list[str]:
    """The same patterns, then NLTK's tokeniser, tagger and lemmatiser, each loaded only once."""
    replacements = build_chain(REPLACEMENTS).steps
    tokeniser, tagger = nltk.TweetTokenizer(), nltk.PerceptronTagger()
    lemmatise = nltk.WordNetLemmatizer().lemmatize
    wordnet_tags = {"NN": "n", "VB": "v"}

    def clean(text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        for step in replacements:
            text = step.apply(text)
        tagged = tagger.tag(tokeniser.tokenize(text))
        return " ".join(lemmatise(word, wordnet_tags.get(tag[:2], "a")) for word, tag in tagged)

    return [clean(text) for text in texts]


def ours(texts: list[str]) -> list[str]:
    return build_chain([*REPLACEMENTS, "tweet_tokens", "lemmatise_by_pos"]).apply(texts)


def timed(clean: Callable[[list[str]], list[str]], texts: list[str]) -> tuple[list[str], float]:
    started = time.perf_counter()
    return clean(texts), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--text", default="text")
    parser.add_argument("--rows", type=int)
    options = parser.parse_args()
    tables = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in options.data]
    texts = pd.concat(tables)[options.text].tolist()[: options.rows]

    cleaned, our_seconds = timed(ours, texts)
    expected, plain_seconds = timed(plain, texts)
    different = sum(a != b for a, b in zip(cleaned, expected, strict=True))
    print(f"{len(texts):,} texts on {cores()} cores, with the time to load NLTK's data")
    print(f"plain NLTK  {plain_seconds:6.1f} s")
    print(f"textmill    {our_seconds:6.1f} s  ({plain_seconds / our_seconds:.1f} times as fast)")
    print(f"outputs that differ: {different}")
    sys.exit(1 if different else 0)


if __name__ == "__main__":
    main()

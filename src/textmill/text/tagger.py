"""NLTK's English part-of-speech tagger, made faster by holding its weights in a matrix."""

import json
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from textmill.arrays import Array, Floats
from textmill.parts import Part
from textmill.text.nltk_files import read_nltk_file

_MODEL = "averaged_perceptron_tagger_eng"


@dataclass(frozen=True, eq=False)
class Tagger(Part, kind="tagger"):
    """A greedy averaged perceptron. Its features x tags matrix is saved in sparse form."""

    tags: tuple[str, ...]
    fixed_tags: dict[str, str]  # words that only ever take one tag
    features: bytes  # one name a line
    cells: Array
    weights: Floats

    def tag(self, words: list[str]) -> list[str]:
        """The Penn Treebank tag of each word."""
        context = ["-START-", "-START2-", *map(_word_class, words), "-END-", "-END2-"]
        tags = ["-START2-", "-START-"]
        for position, word in enumerate(words):
            tags.append(
                self.fixed_tags.get(word)
                or self._best_tag(word, context[position : position + 5], tags[-1], tags[-2])
            )
        return tags[2:]

    def _best_tag(self, word: str, window: list[str], last_tag: str, tag_before: str) -> str:
        two_back, previous, current, following, two_on = window
        # Summed in NLTK's order and precision, so that even near ties fall the same way.
        features = (
            "bias",
            f"i suffix {word[-3:]}",
            f"i pref1 {word[0]}",
            f"i-1 tag {last_tag}",
            f"i-2 tag {tag_before}",
            f"i tag+i-2 tag {last_tag} {tag_before}",
            f"i word {current}",
            f"i-1 tag+i word {last_tag} {current}",
            f"i-1 word {previous}",
            f"i-1 suffix {previous[-3:]}",
            f"i-2 word {two_back}",
            f"i+1 word {following}",
            f"i+1 suffix {following[-3:]}",
            f"i+2 word {two_on}",
        )
        rows = [row for row in map(self._rows.get, features) if row is not None]
        return self.tags[int(np.add.reduce(self._matrix.take(rows, axis=0)).argmax())]

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.features.decode().split("\n"))}

    @cached_property
    def _matrix(self) -> Floats:
        matrix = np.zeros((len(self._rows), len(self.tags)))
        matrix.put(self.cells, self.weights)
        return matrix


@cache
def english_tagger() -> Tagger:
    weights, fixed_tags, tags = (
        json.loads(read_nltk_file(f"taggers/{_MODEL}", f"{_MODEL}.{name}.json"))
        for name in ("weights", "tagdict", "classes")
    )
    tags.sort(reverse=True)  # NLTK gives a tie to the last in the alphabet, argmax to the first
    columns = {tag: column for column, tag in enumerate(tags)}
    cells = {
        row * len(tags) + columns[tag]: weight
        for row, by_tag in enumerate(weights.values())
        for tag, weight in by_tag.items()
    }
    return Tagger(
        tags=tuple(tags),
        fixed_tags=fixed_tags,
        features="\n".join(weights).encode(),
        cells=np.fromiter(cells, np.int32),
        weights=np.fromiter(cells.values(), np.float64),
    )


def _word_class(word: str) -> str:
    """The form in which the tagger was shown its training words."""
    if "-" in word and word[0] != "-":
        return "!HYPHEN"
    if word[0].isdigit():
        return "!YEAR" if len(word) == 4 and word.isdigit() else "!DIGITS"
    return word.lower()

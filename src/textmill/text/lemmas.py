"""The WordNet lemmatiser, needing only WordNet's index and its lists of irregular forms."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

from textmill.text.base import Step, WordStep
from textmill.text.nltk_files import read_nltk_file
from textmill.text.tagger import Tagger, english_tagger


@dataclass(frozen=True, eq=False)
class Lemmas(WordStep, kind="lemmas"):
    """Replaces each word with its shortest lemma in WordNet, for one part of speech."""

    index: bytes  # one lemma a line
    irregular: bytes  # on each line a form, then its lemmas
    endings: tuple[tuple[str, str], ...]

    def rewrite_word(self, word: str) -> str:
        forms = self._irregular.get(word) or [
            word.removesuffix(ending) + base
            for ending, base in self.endings
            if word.endswith(ending)
        ]
        return min((form for form in (word, *forms) if form in self._index), key=len, default=word)

    @cached_property
    def _index(self) -> frozenset[str]:
        return frozenset(self.index.decode().split())

    @cached_property
    def _irregular(self) -> dict[str, list[str]]:
        lines = map(str.split, self.irregular.decode().splitlines())
        return {form: lemmas for form, *lemmas in lines}


@cache
def wordnet_lemmas(part_of_speech: str) -> Lemmas:
    """The lemmatiser for `noun`, `verb` or `adj`."""
    from nltk.corpus.reader import WordNetCorpusReader

    entries = read_nltk_file("corpora/wordnet", f"index.{part_of_speech}").splitlines()
    return Lemmas(
        # The lines of the licence start with a space.
        index=b"\n".join(lemma for entry in entries if (lemma := entry.partition(b" ")[0])),
        irregular=read_nltk_file("corpora/wordnet", f"{part_of_speech}.exc"),
        endings=tuple(WordNetCorpusReader.MORPHOLOGICAL_SUBSTITUTIONS[part_of_speech[0]]),
    )


@dataclass(frozen=True, eq=False)
class TaggedLemmas(Step, kind="tagged_lemmas"):
    """Lemmatises nouns and verbs as the tagger sees them, and all else as adjectives."""

    tagger: Tagger
    nouns: Lemmas
    verbs: Lemmas
    adjectives: Lemmas

    @classmethod
    def from_nltk(cls) -> Self:
        return cls(english_tagger(), *map(wordnet_lemmas, ("noun", "verb", "adj")))

    def apply(self, text: str) -> str:
        words = text.split()
        by_tag = {"NN": self.nouns, "VB": self.verbs}
        return " ".join(
            by_tag.get(tag[:2], self.adjectives).apply(word)
            for word, tag in zip(words, self.tagger.tag(words), strict=True)
        )

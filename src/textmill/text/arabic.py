"""Steps for Arabic: one spelling for each word, and Tashaphyne's light stemmer."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from textmill.errors import require_extra
from textmill.text.base import Step, WordStep
from textmill.text.normal_forms import normal_form

_TATWEEL = 0x640
_DIACRITICS = (*range(0x610, 0x61B), *range(0x64B, 0x660), 0x670, *range(0x6D6, 0x6EE))
_PLAIN_SPELLING = {
    **dict.fromkeys((_TATWEEL, *_DIACRITICS)),
    **{ord(letter): "ا" for letter in "أإآٱ"},
    **{ord(letter): "ي" for letter in "ىئی"},
    ord("ؤ"): "و",
    ord("ة"): "ه",
    ord("ک"): "ك",
}
_STEMMER_IN_USE = threading.Lock()  # Tashaphyne keeps the word that it is working on in itself


@dataclass(frozen=True, eq=False)
class NormaliseArabic(Step, kind="normalise_arabic"):
    def apply(self, text: str) -> str:
        # NFKC undoes the ligatures and positional forms that come with text copied from a PDF.
        return normal_form("NFKC", text).translate(_PLAIN_SPELLING)


@dataclass(frozen=True, eq=False)
class LightStems(WordStep, kind="arabic_light_stems"):
    def __post_init__(self) -> None:
        require_extra("arabic", "tashaphyne", "The text step `arabic_light_stem`")

    def rewrite_word(self, word: str) -> str:
        with _STEMMER_IN_USE:
            return str(self._stemmer.light_stem(word))

    @cached_property
    def _stemmer(self) -> Any:
        from tashaphyne.stemming import ArabicLightStemmer

        return ArabicLightStemmer()

"""The steps that replace or drop whatever matches a pattern.

Each pattern starts only at a word's edge or never backtracks, which keeps it linear in time.
"""

from dataclasses import dataclass
from functools import cached_property

import regex

from textmill.text.base import Step


@dataclass(frozen=True, eq=False)
class Lower(Step, kind="lower"):
    def apply(self, text: str) -> str:
        return text.lower()


@dataclass(frozen=True, eq=False)
class Replace(Step, kind="replace"):
    """Pairs of a pattern and what it becomes. They are saved, so a model keeps its own."""

    rules: tuple[tuple[str, str], ...]

    def apply(self, text: str) -> str:
        for pattern, replacement in self._compiled:
            text = pattern.sub(replacement, text)
        return text

    @cached_property
    def _compiled(self) -> list[tuple[regex.Pattern[str], str]]:
        return [(regex.compile(pattern), replacement) for pattern, replacement in self.rules]


def _replace(pattern: str, replacement: str = " ") -> Replace:
    return Replace(((pattern, replacement),))


_URL = r"(?i)\b(?:https?://|www\.)\S+"
# The marks and joiners that follow a character belong to it: a vowel sign, an emoji's style.
_ATTACHED = r"\p{M}\u200c\u200d"
# Where no spaces are written, a run of letters is a clause and a single letter can be a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_IN_WORD = rf"[^\W{_UNSPACED}]"

# The look-arounds leave alone text such as `10:30`, `(2018)` and `(see above):`.
EMOTICONS = Replace(
    (
        (r":['’-]?\)|:[\]>]|=[)\]]|\(:|:(?<!\d:)3(?!\w)|8(?<![\w(]8)\)", " posemojy "),
        (r":['’-]?\(|:[\[<]|=[(\[]|\)(?<!\w\)):|8(?<!\w8)\(", " negemojy "),
    )
)
MENTIONS = _replace(r"@(?<!\w@)\w+", " usermention ")
URLS = _replace(_URL, " urlintweet ")
LAUGHTER = _replace(
    r"(?i)\b(?:a*+(?:h++[ae]++){2,}+h*+|l++(?:o++l++)++z?|lmf?ao++|rofl)\b", "laughintweet"
)
NEGATIONS = _replace(
    r"(?i)\b(?:n(?:o|ot|or|one|ever|either|obody|othing|owhere)|cannot|[a-z]++(?<=n)['’]t"
    r"|(?:ai|are|ca|could|did|do|does|had|has|have|is|should|was|were|wo|would)nt)\b",
    "negationintweet",
)
SQUEEZE_REPEATS = _replace(r"(\p{L})\1{2,}+", r"\1\1")
SEPARATORS = _replace(r"[\p{Ps}\p{Pe}/\\|@,;،؛，、；]")
LETTERS_ONLY = _replace(rf"[^\p{{L}}\s{_ATTACHED}][{_ATTACHED}]*+", "")
DROP_URLS = _replace(_URL)
DROP_NUMBERS = _replace(
    rf"(?<!{_IN_WORD})[^\W\d{_UNSPACED}]*+\d{_IN_WORD}*+(?:[.,:]\d{_IN_WORD}*+)*+"
)
DROP_PUNCTUATION = _replace(rf"[^\p{{L}}\p{{N}}\s{_ATTACHED}][{_ATTACHED}]*+")
DROP_SINGLE_LETTERS = _replace(rf"\b\p{{L}}\b(?<!\w['’].|[{_UNSPACED}])(?!['’]\w)")
DROP_NON_ENGLISH = _replace(r"\b[A-Za-z0-9_]*+\w+")

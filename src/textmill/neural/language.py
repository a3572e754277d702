"""Whether an English-only encoder suits some texts."""

import re

_SAMPLE_TEXTS = 2_000
_SAMPLE_CHARACTERS = 1_000
_NOT_WORDS = re.compile(r"https?://\S+|[@#$]\w+")
_WORD = re.compile(r"[^\W\d_]+")
_FOREIGN_SHARE = 0.15  # of the texts; past this, the multilingual model gains more than it loses

# Very common words that are rare in other languages of the Latin script.
_ENGLISH = frozenset(
    re.findall(
        r"\w+",
        """the and you that it with for this have has had are were not my your what why how when
        where who which they their there she his from would could should can does did been be but
        just about out up get got if of to at our we new now some more all very good like need""",
    )
)


def is_english(texts: list[str]) -> bool:
    """True when most texts have English function words and few have other languages' letters."""
    step = max(1, len(texts) // _SAMPLE_TEXTS)
    cleaned = (_NOT_WORDS.sub(" ", text[:_SAMPLE_CHARACTERS].lower()) for text in texts[::step])
    samples = [words for text in cleaned if (words := _WORD.findall(text))]
    foreign = sum(map(_looks_foreign, samples))
    total = sum(map(len, samples))
    english = sum(word in _ENGLISH for words in samples for word in words)
    return foreign <= _FOREIGN_SHARE * len(samples) and english >= 0.08 * total


def _looks_foreign(words: list[str]) -> bool:
    english = sum(word in _ENGLISH for word in words)
    accented = sum(not word.isascii() for word in words)
    # A dozen words of English nearly always include one of its function words.
    return accented > english or (len(words) >= 12 and english == 0)

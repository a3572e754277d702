"""The names by which a job asks for text steps. A new step is one more line here."""

from collections.abc import Callable, Sequence
from functools import partial

from textmill.errors import InputError
from textmill.text import replacements
from textmill.text.arabic import LightStems, NormaliseArabic
from textmill.text.base import Step
from textmill.text.chain import Chain
from textmill.text.lemmas import TaggedLemmas, wordnet_lemmas
from textmill.text.stems import SnowballStems
from textmill.text.tokenisers import TweetTokens, WordTokens
from textmill.text.word_lists import StopWords

# A step itself, or what builds it when it needs data or an extra.
_PLAIN: dict[str, Step | Callable[[], Step]] = {
    "lower": replacements.Lower(),
    "urls": replacements.URLS,
    "mentions": replacements.MENTIONS,
    "emoticons": replacements.EMOTICONS,
    "laughter": replacements.LAUGHTER,
    "negations": replacements.NEGATIONS,
    "squeeze_repeats": replacements.SQUEEZE_REPEATS,
    "separators": replacements.SEPARATORS,
    "letters_only": replacements.LETTERS_ONLY,
    "drop_urls": replacements.DROP_URLS,
    "drop_numbers": replacements.DROP_NUMBERS,
    "drop_punctuation": replacements.DROP_PUNCTUATION,
    "drop_single_letters": replacements.DROP_SINGLE_LETTERS,
    "drop_non_english": replacements.DROP_NON_ENGLISH,
    "tweet_tokens": TweetTokens.from_nltk,
    "lemmatise": partial(wordnet_lemmas, "noun"),
    "lemmatise_by_pos": TaggedLemmas.from_nltk,
    "arabic_normalise": NormaliseArabic(),
    "arabic_light_stem": LightStems,
}
# Written `name:argument`; a bare name means English.
_WITH_ARGUMENT: dict[str, Callable[[str], Step]] = {
    "word_tokens": WordTokens.for_language,
    "stop_words": StopWords.named,
    "stem": SnowballStems.for_language,
}
STEP_NAMES = tuple(sorted([*_PLAIN, *_WITH_ARGUMENT]))


def build_chain(steps: Sequence[str]) -> Chain:
    """The chain of these steps, each `name` or `name:argument`, with all their data read in."""
    return Chain(tuple(steps), tuple(map(_build_step, steps)))


def _build_step(step: str) -> Step:
    name, _, argument = step.partition(":")
    if name in _WITH_ARGUMENT:
        return _WITH_ARGUMENT[name](argument or "english")
    if name not in _PLAIN:
        raise InputError(f"There is no text step {name!r}. Choose from: {', '.join(STEP_NAMES)}.")
    if argument:
        raise InputError(f"The text step {name!r} takes no argument, but was written {step!r}.")
    entry = _PLAIN[name]
    return entry if isinstance(entry, Step) else entry()

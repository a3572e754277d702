"""Our faster, saveable steps give the answers that NLTK's own classes give."""

import random

import pytest

from tests.nltk_data import nltk_data  # noqa: F401
from textmill.errors import InputError
from textmill.text import build_chain
from textmill.text.tagger import english_tagger

pytestmark = pytest.mark.usefixtures("nltk_data")

TEXTS = [
    "Dr. Lee didn't pay $3.50 for the geese. They were flying south, weren't they?",
    'She said "the leaves are falling" (in 1999)... and he leaves at 10:30 a.m. Mr. Wu stays.',
    "@ann_b this is sooo good!!!!! :-) <3 #best-day http://t.co/a_(b) me@mail.org &lt;ok&gt;",
    "happier women saw better axes while the well-known mice were running 👍🏽 🇫🇷",
    "",
]


def shuffled_sentences(words):
    shuffler = random.Random(0)
    return [shuffler.choices(words, k=shuffler.randint(1, 15)) for _ in range(200)]


def test_tweet_tokens():
    from nltk import TweetTokenizer

    expected = [" ".join(TweetTokenizer().tokenize(text)) for text in TEXTS]
    assert build_chain(["tweet_tokens"]).apply(TEXTS) == expected


def test_word_tokens_of_short_and_long_texts():
    from nltk import word_tokenize

    texts = [*TEXTS, "It rained all day. We stayed in, and read. " * 150]
    assert build_chain(["word_tokens"]).apply(texts) == [" ".join(word_tokenize(t)) for t in texts]


def test_tags():
    from nltk import PerceptronTagger

    theirs = PerceptronTagger()
    for words in shuffled_sentences([*" ".join(TEXTS).split(), "2024", "-5"]):
        assert english_tagger().tag(words) == [tag for _, tag in theirs.tag(words)]


def test_lemmas():
    from nltk import WordNetLemmatizer, pos_tag_sents

    lemmatise = WordNetLemmatizer().lemmatize
    sentences = shuffled_sentences([word for word in " ".join(TEXTS).split() if word.isalpha()])
    texts = [" ".join(words) for words in sentences]
    assert build_chain(["lemmatise"]).apply(texts) == [
        " ".join(map(lemmatise, words)) for words in sentences
    ]
    assert build_chain(["lemmatise_by_pos"]).apply(texts) == [
        " ".join(lemmatise(word, {"NN": "n", "VB": "v"}.get(tag[:2], "a")) for word, tag in tagged)
        for tagged in pos_tag_sents(sentences)
    ]


def test_an_arabic_stem_does_not_depend_on_the_words_before_it():
    words = ["الكتاب", "يكتبون", "والمدرسة", "كتبنا", "بالمعلمات", "سيلعبون", "فتيات"]
    forwards = build_chain(["stem:arabic"]).apply(words)
    assert forwards == build_chain(["stem:arabic"]).apply(words[::-1])[::-1]


def test_stop_lists():
    assert build_chain(["stop_words"]).apply(["The cat isn’t here"]) == ["cat"]
    assert build_chain(["stop_words:arabic"]).apply(["ذهبنا إلى المدرسة"]) == ["ذهبنا المدرسة"]


@pytest.mark.parametrize("step", ["stop_words:klingon", "word_tokens:klingon"])
def test_an_unknown_language_is_refused(step):
    with pytest.raises(InputError, match="has no 'klingon"):
        build_chain([step])

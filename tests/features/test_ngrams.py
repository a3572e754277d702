import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import chi2 as sklearn_chi2
from sklearn.feature_selection import f_classif

from tests.models_by_hand import sample
from textmill.data.batch import Batch
from textmill.data.labels import indicators
from textmill.features.counting import hash_words
from textmill.features.ngrams import Ngrams
from textmill.features.statistics import anova_f, chi2
from textmill.text.tokens import split_words

TEXTS, LABELS = sample()
PLAIN = [text for text in TEXTS if text.isascii()]
WORDS = {"token_pattern": r"\w+|[^\w\s]"}


def fitted(block, texts):
    return block.fit(block.extract(Batch(texts)))


def sorted_columns(matrix):
    """The columns in an order that depends on their values alone."""
    dense = matrix.toarray().astype(float)
    return dense[
        :,
        np.argsort(np.random.default_rng(0).random(len(dense)) @ (dense > 0) + 1e-4 * dense.sum(0)),
    ]


@pytest.mark.parametrize("weighting", ["counts", "tfidf", "sublinear"])
@pytest.mark.parametrize(
    ("unit", "sizes", "options"),
    [
        ("words", (1, 2), WORDS),
        ("words", (2, 3), WORDS),
        ("chars", (2, 5), {"analyzer": "char_wb"}),
        ("chars", (4, 5), {"analyzer": "char_wb"}),
    ],
)
def test_agrees_with_scikit_learn_on_seen_and_unseen_texts(unit, sizes, options, weighting):
    options = {**options, "ngram_range": sizes, "min_df": 2, "max_df": 0.3}
    theirs = (
        CountVectorizer(**options)
        if weighting == "counts"
        else TfidfVectorizer(**options, sublinear_tf=weighting == "sublinear")
    ).fit(PLAIN[:200])
    ours = fitted(Ngrams(unit, *sizes, weighting, min_df=2, max_df=0.3), PLAIN[:200])
    np.testing.assert_allclose(
        sorted_columns(ours.transform(Batch(PLAIN[:300]))),
        sorted_columns(theirs.transform(PLAIN[:300])),
        atol=1e-5,
    )


def test_chi2_and_anova_agree_with_scikit_learn():
    matrix = fitted(Ngrams("words", 1, 2, min_df=2), TEXTS).transform(Batch(TEXTS))
    targets = indicators([(label,) for label in LABELS], sorted(set(LABELS)))
    exact = matrix.astype(float)
    np.testing.assert_allclose(chi2(matrix, targets, False), sklearn_chi2(exact, LABELS)[0], 1e-4)
    np.testing.assert_allclose(anova_f(matrix, targets, False), f_classif(exact, LABELS)[0], 1e-3)
    for ours, theirs in ((chi2, sklearn_chi2), (anova_f, f_classif)):
        summed = sum(theirs(exact, label)[0] for label in targets.T)
        np.testing.assert_allclose(ours(matrix, targets, True), summed, 1e-3)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't pay £5!!", ["don", "'", "t", "pay", "£", "5", "!", "!"]),
        ("किताब अच्छी है", ["किताब", "अच्छी", "है"]),
        ("كَتَبَ الوَلَدُ", ["كَتَبَ", "الوَلَدُ"]),
        ("我喜欢iPhone", ["我", "喜", "欢", "iphone"]),
        ("ok❤️😀 a b", ["ok", "❤️", "😀", "a", "b"]),
        (unicodedata.normalize("NFD", "Café\nnoir"), ["café", "noir"]),
        ("“It’s”", ['"', "it", "'", "s", '"']),
        ("", []),
    ],
)
def test_tokens_are_right_in_any_script(text, tokens):
    assert split_words([text]) == [tokens]


def test_the_hash_that_saved_models_hold_never_changes():
    assert hash_words(["refund", "استرداد"]).tolist() == [7070364357860599158, 11368707060304323687]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(max_size=30), min_size=1, max_size=6), st.sampled_from(["words", "chars"]))
def test_training_and_serving_paths_agree_in_any_batch(texts, unit):
    block = fitted(Ngrams(unit, 1, 3), texts)
    together = block.encode(block.extract(Batch(texts))).toarray()
    alone = np.vstack([block.transform(Batch([text])).toarray() for text in texts])
    np.testing.assert_array_equal(together, alone)


def test_many_texts_counted_in_pieces_give_the_same_rows():
    block = fitted(Ngrams("chars", 2, 5), TEXTS)
    many = block.encode(block.extract(Batch(TEXTS * 8)))
    assert (many[-len(TEXTS) :] != block.transform(Batch(TEXTS))).nnz == 0

import gzip
import os

import numpy as np
import pytest

from textmill import parts
from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.features import vectors
from textmill.features.ngrams import Ngrams
from textmill.features.vectors import WordVectors, read_vectors

GLOVE = 'Cat 3 0\ndog 0 4\n# 1 1\n" -1 0.5\n. . . 2 2\ncat 9 9\nemu 0 -1\nyak -1 0\n'
TEXTS = ["cat dog", "cat cat dog unknown", "cat", "unknown", ""]


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE)
    return tmp_path / "glove.txt"


def fitted(block, texts):
    return block.fit(block.extract(Batch(texts)))


def test_glove_and_gzipped_word2vec_files_read_the_same(glove, tmp_path):
    word2vec = tmp_path / "word2vec.txt.gz"
    word2vec.write_bytes(gzip.compress(("8 2\n" + GLOVE.replace("\n", " \r\n")).encode()))
    for path in (glove, word2vec):
        words, matrix = read_vectors(str(path))
        assert words == ["Cat", "dog", "#", '"', ". . .", "cat", "emu", "yak"]
        assert matrix.dtype == np.float32
        assert matrix[3:5].tolist() == [[-1, 0.5], [2, 2]]


def test_a_file_is_read_again_only_when_it_changes(glove):
    assert read_vectors(str(glove)) is read_vectors(str(glove))
    glove.write_text("new 1 2\n")
    os.utime(glove, (1, 1))
    assert read_vectors(str(glove))[0] == ["new"]


@pytest.mark.parametrize(
    "content", [b"", b"words\n", b"a 1 2\nb 1\n", b"a 1 x\n", b"a 1 nan\n", b"1 2\na \xff\x80\n"]
)
def test_other_files_are_refused(glove, content):
    glove.write_bytes(content)
    with pytest.raises(InputError, match="GloVe or word2vec text file"):
        read_vectors(str(glove))


def test_the_sum_has_unit_length(glove):
    matrix = fitted(WordVectors.from_file(str(glove)), TEXTS).transform(Batch(TEXTS))
    assert matrix.dtype == np.float32
    expected = [[0.6, 0.8], np.array([6, 4]) / 52**0.5, [1, 0], [0, 0], [0, 0]]
    np.testing.assert_allclose(matrix, expected, rtol=1e-6)


def test_weights_are_the_tfidf_of_the_training_rows(glove):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    block = WordVectors.from_file(str(glove), Ngrams(high=2))
    extracted = block.extract(Batch(TEXTS))
    tfidf = TfidfVectorizer(vocabulary=["cat", "dog"]).fit(TEXTS[1:])
    expected = normalize(tfidf.transform(TEXTS) @ np.array([[3, 0], [0, 4]]))
    matrix = block.fit(extracted[np.arange(1, 5)]).encode(extracted)
    np.testing.assert_allclose(matrix, expected, rtol=1e-6)


def test_only_the_commonest_words_and_those_in_training_are_kept(glove, monkeypatch):
    monkeypatch.setattr(vectors, "_ALWAYS_KEPT", 2)
    block = fitted(WordVectors.from_file(str(glove)), ["emu"])
    assert len(block.vectors) == 3
    assert block.transform(Batch(["dog", "emu", "yak"])).tolist() == [[0, 1], [0, -1], [0, 0]]


@pytest.mark.parametrize("terms", [None, Ngrams()])
def test_a_saved_block_needs_no_file_and_rows_stand_alone(glove, terms, tmp_path):
    block = fitted(WordVectors.from_file(str(glove), terms), TEXTS)
    parts.save(block, tmp_path / "block")
    glove.unlink()
    loaded = parts.load(WordVectors, tmp_path / "block")
    alone = np.vstack([loaded.transform(Batch([text])) for text in TEXTS])
    np.testing.assert_array_equal(alone, block.transform(Batch(TEXTS)))
    assert loaded.transform(Batch([])).shape == (0, 2)

import numpy as np
import pytest

from tests.nltk_data import nltk_data  # noqa: F401
from textmill import parts
from textmill.data.batch import Batch
from textmill.features.lexicon import LexiconCounts


def test_words_and_phrases_are_counted_after_the_lists_are_gone(tmp_path):
    good, bad = tmp_path / "good.txt", tmp_path / "bad.txt"
    good.write_text("; comment\n\nGood\nwell\nwell-made\nअच्छा\n", encoding="utf-8")
    bad.write_text("let down\n")
    parts.save(LexiconCounts.from_files([str(good), str(bad)]), tmp_path / "block")
    good.unlink()
    bad.unlink()
    block = parts.load(LexiconCounts, tmp_path / "block")
    texts = ["GOOD, good and well-made", "let down, let up, let", "comment goods", "अच्छा", ""]
    counts = block.transform(Batch(texts))
    assert counts.dtype == np.float32
    assert counts.tolist() == [[3, 0], [0, 1], [0, 0], [1, 0], [0, 0]]
    assert block.transform(Batch([])).shape == (0, 2)


@pytest.mark.usefixtures("nltk_data")
def test_nltks_opinion_lexicon():
    names = [f"nltk:opinion_lexicon/{side}-words.txt" for side in ("positive", "negative")]
    counts = LexiconCounts.from_files(names).transform(Batch(["great cast, awful dull plot"]))
    assert counts.tolist() == [[1, 3]]  # the lexicon holds `plot`

import pickle
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.neural.samples import TEXTS
from textmill import parts
from textmill.data.batch import Batch
from textmill.models.pipeline import Blend
from textmill.neural.runtime import Network
from textmill.neural.scorers import FineTuned
from textmill.neural.windows import MAX_WINDOWS, WINDOW_TOKENS, spread, token_windows

AWKWARD = [
    "",
    " ",
    "\x00",
    "half a pair \ud83d",
    "[SEP] [CLS]",
    "😀" * 300,
    "x" * 5000,
    "word " * 400,
]


def test_vectors_have_unit_length_and_meaning(encoder):
    texts = ["my card was stolen", "someone took my credit card", "the soup is cold", *AWKWARD]
    vectors = encoder.transform(Batch(texts))
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.4
    assert encoder.transform(Batch([])).shape == (0, 384)


def test_a_vector_depends_on_neither_its_batch_nor_its_thread(encoder):
    texts = TEXTS + AWKWARD
    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(lambda text: encoder.transform(Batch([text]))[0], texts))
    np.testing.assert_array_equal(encoder.transform(Batch(texts)), alone)


def test_composed_and_decomposed_text_are_the_same(encoder):
    text = "".join(f"café {number} résumé " for number in range(400))
    both = [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
    np.testing.assert_array_equal(*encoder.transform(Batch(both)))


def test_the_end_of_a_long_document_counts_and_the_cost_is_bounded(encoder):
    filler = "The committee met and approved the minutes. " * 25_000
    texts = [filler, filler + "Our dog bit the cat. " * 25, "dogs and cats"]
    plain, with_pets, pets = encoder.transform(Batch(texts))
    assert with_pets @ pets > plain @ pets + 0.03
    (windows,) = token_windows(encoder.tokenizer, [filler])
    assert sum(map(len, windows)) <= MAX_WINDOWS * WINDOW_TOKENS


@pytest.mark.parametrize("length", [0, 1, 10, 11, 21, 79, 80, 81, 5000])
def test_windows_cover_what_they_can_and_reach_both_ends(length):
    run = list(range(length))
    windows = spread(run, 10)
    assert max(map(len, windows)) <= 10
    assert windows[0][:1] + windows[-1][-1:] == run[:1] + run[-1:]
    assert len({item for window in windows for item in window}) == min(length, 10 * MAX_WINDOWS)


def test_it_can_be_pickled_after_use(encoder):
    expected = encoder.transform(Batch(TEXTS[:3]))
    copy = pickle.loads(pickle.dumps(encoder))
    np.testing.assert_array_equal(copy.transform(Batch(TEXTS[:3])), expected)


def test_a_saved_encoder_needs_neither_the_hub_nor_tensorflow(encoder, tmp_path):
    parts.save(encoder, tmp_path / "saved")
    script = """
import pathlib, sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "onnx", "huggingface_hub"]))
from textmill import parts
from textmill.neural.encoder import Encoder
from textmill.data.batch import Batch
encoder = parts.load(Encoder, pathlib.Path("saved"))
sys.stdout.buffer.write(encoder.transform(Batch(["hello"])).tobytes())
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert result.stderr == b""
    assert result.stdout == encoder.transform(Batch(["hello"])).tobytes()


def test_members_of_a_saved_blend_run_their_encoder_once(encoder, tmp_path, monkeypatch):
    heads = np.random.default_rng(0).normal(size=(2, 384, 3))
    members = [FineTuned(encoder, weights, np.zeros(3)) for weights in heads]
    batch = Batch(["one text", "another", "one text"])
    expected = members[0].scores(batch) + 2 * members[1].scores(batch)
    parts.save(Blend(members, [1, 2]), tmp_path / "blend")
    read, run = [], Network.run

    def counting(network, windows, pool):
        read.extend(windows)
        return run(network, windows, pool)

    monkeypatch.setattr(Network, "run", counting)
    np.testing.assert_allclose(parts.load(Blend, tmp_path / "blend").scores(batch), expected)
    assert len(read) == 2


def test_a_batch_that_keeps_vectors_has_each_text_read_once(encoder):
    batch = Batch(["a cat", "a dog", "a cat"]).keeping_vectors()
    first = encoder.transform(batch)
    assert len(batch.vectors) == 2
    for vector in batch.vectors.values():
        vector *= 2  # so that a second reading would show
    np.testing.assert_array_equal(encoder.transform(batch[1:].keeping_vectors()), 2 * first[1:])


def test_fewer_windows_read_the_start_and_then_the_end(encoder):
    start, middle, end = (f"{words}. " * 70 for words in ("My card", "The soup", "Our dog"))
    texts = [start * 2 + middle + end, start * 2 + end + end, start * 2 + middle * 2, "Short."]
    one, two, eight = (replace(encoder, max_windows=n).transform(Batch(texts)) for n in (1, 2, 8))
    assert (one[0] == one[1]).all()
    assert (one[0] == one[2]).all()
    assert (two[0] == two[1]).all()
    assert (two[0] != two[2]).any()
    assert (eight[0] != eight[1]).any()
    assert (one[3] == eight[3]).all()

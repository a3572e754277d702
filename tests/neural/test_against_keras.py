import numpy as np
import pytest
from scipy.special import expit, softmax

from tests.neural.samples import TEXTS, model_folder
from textmill.data.batch import Batch
from textmill.errors import UnavailableError
from textmill.neural import hub
from textmill.neural.checkpoint import ONNX, SAFETENSORS, find_checkpoint
from textmill.neural.child import run_in_child
from textmill.neural.download import HubRefusalError
from textmill.neural.encoder import POOLINGS
from textmill.neural.runtime import Network
from textmill.neural.windows import token_windows


def test_keras_the_published_file_and_the_exports_agree(checkpoint, encoder, tmp_path):
    texts = TEXTS[::24]
    sequences = [windows[0] for windows in token_windows(encoder.tokenizer, texts)]
    published = find_checkpoint("Xenova/all-MiniLM-L6-v2", ONNX).weights.read_bytes()
    expected = Network(published).run(sequences, POOLINGS["mean"])
    with run_in_child("tests.neural.in_keras:results", checkpoint, sequences) as results:
        packed, *lstms = results
    np.testing.assert_allclose(packed, expected, atol=1e-4)

    converted = hub.open_encoder(model_folder(checkpoint, tmp_path))
    directions = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    for quantised in (encoder, converted):
        assert (quantised.transform(Batch(texts)) * directions).sum(axis=1).min() > 0.98

    activations = {"sigmoid": expit, "softmax": np.exp, "tanh": lambda z: 1 + np.tanh(z)}
    assert len(lstms) == len(activations)
    for name, logits, scores, exported in lstms:
        np.testing.assert_allclose(exported, scores, atol=1e-5)
        activated = activations[name](logits)
        shares = activated / activated.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(softmax(scores, axis=1), shares, atol=1e-5)


@pytest.mark.integration
def test_mpnet_gives_the_similarities_that_sentence_transformers_documents(monkeypatch):
    monkeypatch.delenv("TEXTMILL_CACHE")  # so that the download and conversion are kept
    name = "sentence-transformers/all-mpnet-base-v2"
    try:
        checkpoint = find_checkpoint(name, (SAFETENSORS,))
    except (UnavailableError, HubRefusalError) as error:
        pytest.skip(str(error))
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    texts += [" and ".join(TEXTS[:5])]  # long enough for distances that share a bias
    sequences = [windows[0] for windows in token_windows(checkpoint.tokenizer(), texts)]
    with run_in_child("tests.neural.in_keras:results", checkpoint, sequences) as results:
        packed = next(results)
    packed /= np.linalg.norm(packed, axis=1, keepdims=True)
    similarities = (packed @ packed.T)[[0, 0, 1], [1, 2, 2]]
    np.testing.assert_allclose(similarities, [0.6817, 0.0492, 0.0421], atol=2e-4)
    assert (hub.open_encoder(name).transform(Batch(texts)) * packed).sum(axis=1).min() > 0.97

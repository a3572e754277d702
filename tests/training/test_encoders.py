import pytest

from tests.neural.tiny import tiny_encoder
from tests.training.searching import job_of
from textmill.training.encoders import encoder_fingerprint


@pytest.mark.parametrize("file", ["model.onnx", "model.onnx_data", "model.safetensors"])
def test_the_fingerprint_follows_a_folders_weights_wherever_the_job_names_it(tmp_path, file):
    folder = tiny_encoder(tmp_path)
    jobs = [
        job_of(encoder=folder),
        job_of(search={"model": "fine_tuned", "encoder": ["a/model", folder]}),
        job_of(variants={"mine": {"model": "fine_tuned", "encoder": folder}}),
    ]

    def fingerprints(weights):
        (tmp_path / file).write_bytes(weights)
        return [encoder_fingerprint(job) for job in jobs]

    first, written_again, changed = map(fingerprints, [b"old", b"old", b"new"])
    assert first == written_again
    assert all(before != after for before, after in zip(first, changed, strict=True))

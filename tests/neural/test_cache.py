import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.neural.samples import TEXTS
from textmill.data.batch import Batch
from textmill.errors import TextmillError
from textmill.feedback.database import LabelStore
from textmill.feedback.records import NewLabel, Row
from textmill.neural.cache import embed
from textmill.system.environment import home


def already_done(encoder, texts):
    reports = []
    embed(encoder, texts, deadline=0, on_progress=lambda *report: reports.append(report))
    return reports[0]


def test_only_new_texts_are_paid_for_and_none_is_stored(encoder):
    texts = [*TEXTS[:20], TEXTS[0], "\ud83d"]
    embed(encoder, texts[:10])
    assert already_done(encoder, texts) == (10, 21)
    np.testing.assert_array_equal(embed(encoder, texts), encoder.transform(Batch(texts)))
    assert embed(encoder, texts, deadline=0) is not None
    assert already_done(replace(encoder, revision="another"), texts) == (0, 21)
    assert not any(b"was late" in file.read_bytes() for file in (home() / "cache").iterdir())
    assert embed(encoder, []).shape == (0, 384)


def test_deleting_a_label_erases_its_vector_from_the_file(encoder):
    stored, row = LabelStore("private"), Row.of({"text": "a private matter"}, ["text"])
    stored.add([NewLabel(row, ("a",), "selected")], "file")
    vector = embed(encoder, [row.text, "another"])[0].tobytes()[:64]

    def is_cached():
        return any(vector in file.read_bytes() for file in (home() / "cache").iterdir())

    assert is_cached()
    stored.delete([row.id])
    assert not is_cached()
    assert already_done(encoder, [row.text, "another"]) == (1, 2)


def test_it_gives_up_early_on_a_hopeless_deadline_and_keeps_its_work(encoder):
    texts = [f"{number} {'and so on ' * 30}" for number in range(200_000)]
    deadline = time.monotonic() + 40
    assert embed(encoder, texts, deadline=deadline) is None
    assert time.monotonic() < deadline
    assert already_done(encoder, texts)[0] > 0


def test_two_runs_can_fill_it_at_once(encoder):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: embed(encoder, TEXTS), range(2))
    np.testing.assert_array_equal(first, second)


def test_a_damaged_file_is_named(encoder):
    embed(encoder, ["a"])
    (file,) = (home() / "cache").iterdir()
    file.write_bytes(b"damaged" * 1000)
    with pytest.raises(TextmillError, match=f"{file.name}.*safe to delete"):
        embed(encoder, ["a"])

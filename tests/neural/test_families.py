import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.neural.samples import TOPICS, mentions, model_folder, problem
from textmill import parts
from textmill.data.batch import Batch
from textmill.errors import InputError, TextmillError
from textmill.models.base import Scorer
from textmill.neural.child import run_in_child
from textmill.neural.families import FINE_TUNED, LSTM
from textmill.neural.packing import batch_shape, pack
from textmill.neural.progress import Progress


def assert_saves_and_scores_any_text(scorer, folder):
    parts.save(scorer, folder)
    texts = ["", "a big dog", "unheard of", "soup " * 200_000]
    together = parts.load(Scorer, folder).scores(Batch(texts))
    alone = [scorer.scores(Batch([text]))[0] for text in texts]
    assert np.isfinite(together).all()
    np.testing.assert_allclose(together, alone, atol=1e-5)
    assert scorer.scores(Batch([])).shape == (0, 3)


def test_the_lstm_keeps_its_best_epoch_and_a_seed_repeats_it(tmp_path, capfd):
    vectors = tmp_path / "vectors.txt"
    axes = ["1 0 0", "0 1 0", "0 0 1"]
    vectors.write_text("".join(f"{w} {axes[i]}\n" for i in range(3) for w in TOPICS[i]))
    settings = {"units": 16, "vectors": str(vectors), "epochs": 8, "learning_rate": 0.02}
    settings, curve = LSTM.defaults | settings, []

    def peak_at_six(epoch, loss, scores):
        curve.append(scores)
        return -abs(epoch - 6)

    task = problem()
    with ThreadPoolExecutor(1) as thread:
        scorer = thread.submit(LSTM.fit, task, peak_at_six, **settings).result()
    scores = scorer.scores(Batch(task.validation_texts))
    np.testing.assert_array_equal(scores, curve[5])
    assert len(curve) == 8
    assert (
        mentions(task.validation_texts)[np.arange(len(scores)), scores.argmax(axis=1)].mean() > 0.9
    )
    assert capfd.readouterr() == ("", "")
    assert_saves_and_scores_any_text(scorer, tmp_path / "saved")

    def prune(epoch, loss, scores):
        np.testing.assert_array_equal(scores, curve[0])
        raise KeyboardInterrupt

    before = psutil.Process().children()
    with pytest.raises(KeyboardInterrupt):
        LSTM.fit(problem(), prune, **settings | {"epochs": 100_000})
    assert set(psutil.Process().children()) <= set(before)


def test_fine_tuning_learns_several_labels_from_few_rows(checkpoint, tmp_path, capfd):
    folder = model_folder(checkpoint, tmp_path / "model", num_hidden_layers=1)
    losses = []

    def record(epoch, loss, scores):
        losses.append(loss)
        return -loss

    task = problem(multilabel=True)
    scorer = FINE_TUNED.fit(task, record, encoder=folder, epochs=3, learning_rate=None)
    assert len(losses) == 3
    assert losses[-1] < losses[0] / 2
    predicted = scorer.scores(Batch(task.validation_texts)) > 0
    assert (predicted == mentions(task.validation_texts)).mean() > 0.95
    assert capfd.readouterr() == ("", "")
    assert_saves_and_scores_any_text(scorer, tmp_path / "saved")


def test_training_ends_when_the_time_is_up():
    epochs = []
    settings = LSTM.defaults | {"epochs": 100_000}
    LSTM.fit(problem(seconds=0.1), lambda *report: epochs.append(report) or 0, **settings)
    assert len(epochs) == 1


def test_progress_follows_the_examples_or_the_clock():
    unhurried = Progress(examples=100, deadline=float("inf"))
    hurried = Progress(examples=100, deadline=time.monotonic() + 0.01)
    for progress in (unhurried, hurried):
        progress.advance(25)
    time.sleep(0.02)
    assert (unhurried.share, hurried.share) == (0.25, 1)


def test_packing_holds_each_text_once_and_wastes_little():
    lengths = np.random.default_rng(0).integers(5, 50, 2000).tolist()
    sequences = [[row + 1] * length for row, length in enumerate(lengths)]
    batches = list(pack(enumerate(sequences), batch_shape(lengths, texts=32)))
    assert sorted(row for batch in batches for row in batch.rows) == list(range(2000))
    for batch in batches:
        for place, row in enumerate(batch.rows):
            assert batch.ids[batch.segments == place].tolist() == sequences[row]
            assert batch.positions[batch.segments == place].tolist() == list(range(lengths[row]))
    assert np.mean([batch.segments >= 0 for batch in batches]) > 0.88


@pytest.mark.parametrize(
    ("target", "argument", "error", "message"),
    [
        (
            "textmill.system.environment:find_resource",
            "absent.txt",
            InputError,
            "absent.txt was not",
        ),
        ("builtins:int", "one", TextmillError, "ValueError: invalid literal"),
        ("signal:raise_signal", 9, TextmillError, "signal 9"),
    ],
)
def test_a_childs_failure_is_reported(target, argument, error, message):
    with pytest.raises(error, match=message), run_in_child(target, argument) as results:
        list(results)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can be told")
def test_the_child_is_the_first_to_be_ended_if_memory_runs_out():
    with run_in_child("builtins:open", "/proc/self/oom_score_adj") as lines:
        assert list(lines) == ["1000\n"]

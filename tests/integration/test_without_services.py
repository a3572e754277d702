"""The parts of working as a team that can be tested with no service running."""

import traceback
import uuid
from dataclasses import replace

import pytest

from tests.commands import run
from tests.integration.services import HOST, free_port
from textmill.data.batch import Batch
from textmill.distributed import cluster, pickling
from textmill.errors import InputError, UnavailableError
from textmill.training import studies
from textmill.training.workers import local_workers, map_in_order


def test_a_pickle_leaves_out_the_shared_values_in_it():
    shared, batch = pickling.SharedValues(), Batch(["x" * 100_000])
    shared.add(batch)
    changed = shared.dumps(replace(batch, columns={"n": [1]}))
    (texts,) = changed.references
    assert len(texts.content) > 100_000 > 1000 > len(changed.content)
    copy = pickling.loads(changed.content, (batch.texts,))
    assert copy.texts is batch.texts and copy.columns == {"n": [1]}


def test_results_come_in_order_and_little_is_read_ahead():
    items = iter(range(10_000))
    with local_workers() as workers:
        results = map_in_order(workers, pow, items, 2)
        assert [next(results) for _ in range(5)] == [1, 2, 4, 8, 16]
        assert next(items) <= 5 + 2 * workers.slots


def test_a_cluster_that_cannot_be_used_is_named(monkeypatch, capfd):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    down = f"tcp://{HOST}:{free_port()}"
    for address, kind, message in [
        (down, UnavailableError, f"{down} cannot be reached"),
        (down.replace("tcp", "http"), InputError, "such as tcp://host:8786"),
        (down.replace("tcp", "tls"), InputError, "certificate"),
        ("${NO_SUCH_SCHEDULER}", InputError, "NO_SUCH_SCHEDULER"),
    ]:
        with pytest.raises(kind, match=message), cluster.open_workers(address):
            pass
    assert capfd.readouterr().err == ""


def test_a_cluster_scores_files_only():
    result = run("predict", "spam", "a text", "--cluster", f"tcp://{HOST}:{free_port()}")
    assert (result.status, result.err) == (2, "Error: --cluster needs --input and --output.\n")


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("postgresql://me:{password}@{place}/optuna", UnavailableError),
        ("postgresql://me:a@{password}@{place}/optuna", InputError),
        ("nothing://me:{password}@{place}/optuna", InputError),
        ("{password}", InputError),
    ],
)
def test_a_study_database_that_cannot_be_used_keeps_its_password(url, kind, monkeypatch):
    password, place = uuid.uuid4().hex, f"{HOST}:{free_port()}"
    monkeypatch.setattr(studies, "RETRY_PAUSES", [0])
    monkeypatch.setenv("TEXTMILL_STUDY_URL", url.format(password=password, place=place))
    with pytest.raises(kind, match="TEXTMILL_STUDY_URL") as caught:
        studies.open_study("spam", "sparse", "rows", 0, learn_from_last=True)
    assert password not in "".join(traceback.format_exception(caught.value))

"""The parts of working as a team that can be tested with no service running."""

import pickle
import traceback
import uuid
from dataclasses import replace

import pytest

from tests.commands import run
from tests.integration.services import HOST, free_port
from textmill.data.batch import Batch
from textmill.distributed import cluster, parcels
from textmill.errors import InputError, UnavailableError
from textmill.training import studies
from textmill.training.workers import local_workers, map_in_order


def deliver(driver, function, *arguments):
    """Play a worker. Gives the call's result, and how many bytes had to be sent for it."""
    call = driver.pack((function, arguments))
    sent = {token: driver.by_token[token].content for token in parcels.lacking(call.needs)}
    assert not sent or parcels.answer(call.content, call.needs) is None
    parcels.receive(sent)
    result = pickle.loads(parcels.answer(call.content, call.needs))
    return result, len(call.content) + sum(map(len, sent.values()))


def test_a_shared_value_is_sent_once_and_stays_the_same_object():
    driver, batch = parcels.Parcels(), Batch(["x" * 100_000])
    driver.share(batch)
    (first, size), (second, size_again) = deliver(driver, id, batch), deliver(driver, id, batch)
    assert first == second != id(batch)
    assert size > 100_000 > 1000 > size_again

    changed = replace(batch, columns={"n": [1]})
    driver.share(changed)
    copy, size = deliver(driver, replace, changed)
    assert copy == changed and size < 1000


def test_a_worker_drops_what_a_killed_driver_left(monkeypatch):
    parcels.receive({"old": b""})
    monkeypatch.setattr(parcels, "_IDLE_SECONDS", -1)
    parcels.receive({"new": b""})
    assert parcels.lacking(["old", "new"]) == ["old"]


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
        studies.open_study("spam", "sparse", "", 0, learn_from_last=True)
    assert password not in "".join(traceback.format_exception(caught.value))

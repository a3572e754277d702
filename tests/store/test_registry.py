import errno
import threading

import pytest
from mlflow import MlflowClient

from tests.store.samples import LengthScorer, tiny_model, train
from textmill import parts
from textmill.api import open_registry
from textmill.errors import InputError, TextmillError
from textmill.store import prune
from textmill.store.tracking import close_orphans, start_run
from textmill.store.version import ROLLBACK_DEPTH, History


def numbers(versions):
    return [version.number for version in versions]


def test_a_version_comes_back_with_its_parts_tags_and_alias(client):
    registry, model = open_registry(), tiny_model()
    with start_run(open_registry().store, "spam", "first", {}) as run:
        tags = {"score": 0.9, "metric": "accuracy"}
        version = registry.register("spam", run.id, model, {"rows": model.scorer}, tags)
    registry.annotate(version, {"reason": "It is the first."}, "![x](http://a.example) <b>")

    found = registry.resolve("spam@challenger")
    assert (found.number, found.run_id, found.aliases) == (1, run.id, ["challenger"])
    assert (found.score, found.metric, found.reason) == (0.9, "accuracy", "It is the first.")
    assert not set("[]<>:") & set(found.description)
    assert registry.load(found).predict(["hi", "a longer one"]).tolist() == ["short", "long"]
    assert parts.load(LengthScorer, registry.folder(found) / "rows").weights.tolist() == [-0.1, 0.1]
    assert client.get_model_version("spam", "1").tags == found.tags
    assert registry.names() == ["spam"]


def test_a_wrong_reference_says_what_exists(home):
    train()
    for reference, hint in {
        "ham": "It has: spam",
        "spam": "textmill promote spam 1",
        "spam/7": "no version 7.*1 @challenger",
        "spam@best": "no alias 'best'",
        "spam/" + "9" * 30: "NAME/3",
        "": "NAME@alias",
    }.items():
        with pytest.raises(InputError, match=hint):
            open_registry().resolve(reference)


def test_reading_creates_no_store(no_store):
    registry = open_registry()
    assert (registry.names(), registry.versions("a"), registry.champion("a")) == ([], [], None)
    assert (registry.is_held("a"), registry.past_champions("a")) == (False, [])
    assert not close_orphans(open_registry().store, "a")
    assert not prune.apply(open_registry(), prune.plan(open_registry(), None, 1))
    for command in (registry.rollback, lambda name: registry.promote(name, 1, automatic=False)):
        with pytest.raises(InputError, match="textmill train"):
            command("a")
    assert not no_store.exists()


def test_rollback_steps_back_and_holds_until_a_manual_promotion(home):
    registry = open_registry()
    for promoted in (True, True, False, True):
        train(promote=promoted)
    registry.promote("spam", 4, automatic=False)  # repeating it adds no step

    assert numbers(registry.past_champions("spam")) == [2, 1]
    assert [registry.rollback("spam").number for _ in range(2)] == [2, 1]
    with pytest.raises(InputError, match="no earlier champion"):
        registry.rollback("spam")
    with pytest.raises(InputError, match="on hold"):
        registry.promote("spam", 3, automatic=True)
    registry.promote("spam", 1, automatic=False)
    assert not registry.is_held("spam")
    assert "champion" in registry.promote("spam", 3, automatic=True).aliases


def test_history_follows_what_was_done_in_the_ui(client):
    registry = open_registry()
    for promoted in (True, True, False, False):
        train(promote=promoted)
    client.set_registered_model_alias("spam", "champion", "3")
    registry.promote("spam", 4, automatic=True)
    client.delete_model_version("spam", "2")
    assert numbers(registry.past_champions("spam")) == [3, 1]

    client.delete_registered_model_alias("spam", "champion")
    assert registry.rollback("spam").number == 4


def test_history_is_bounded():
    line = History()
    for number in range(100):
        line = line.followed_by(number, held=False)
    assert line.champions == tuple(range(99 - ROLLBACK_DEPTH, 100))


@pytest.mark.parametrize(("command", "writes"), [("rollback", 2), ("promote", 3)])
def test_dying_before_any_write_leaves_a_sound_history(home, monkeypatch, command, writes):
    registry = open_registry()
    for _ in range(3):
        train(promote=True)
    train()
    commands = {
        "rollback": (lambda: registry.rollback("spam"), 2, [1]),
        "promote": (lambda: registry.promote("spam", 4, automatic=False), 4, [3, 2, 1]),
    }
    act, champion, past = commands[command]

    def dying(write, allowed):
        def counted(*args):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            write(*args)

        return counted

    for survived in range(writes):
        allowed = iter(range(survived))
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            for write in ("set_registered_model_tag", "set_registered_model_alias"):
                patch.setattr(MlflowClient, write, dying(getattr(MlflowClient, write), allowed))
            act()
        state = registry.champion("spam").number, numbers(registry.past_champions("spam"))
        assert state in [(3, [2, 1]), (champion, past)]
    assert act().number == champion
    assert numbers(registry.past_champions("spam")) == past


def test_a_version_that_does_not_load_is_not_promoted(home):
    registry = open_registry()
    train(promote=True)
    (registry.folder(train()) / "predictor" / "manifest.json").write_text("{")
    with pytest.raises(TextmillError, match="cannot be read"):
        registry.promote("spam", 2, automatic=False)
    assert registry.champion("spam").number == 1


def test_a_full_disk_makes_no_version_and_leaves_no_files(home, monkeypatch):
    train(promote=True)

    def no_space(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("numpy.save", no_space)
    with pytest.raises(TextmillError, match="disk is full"):
        train()
    assert numbers(open_registry().versions("spam")) == [1]
    assert len(list(home.rglob("MLmodel"))) == 1


def test_registering_twice_in_one_run_keeps_both(home):
    registry = open_registry()
    with start_run(open_registry().store, "spam", "retried", {}) as run:
        versions = [registry.register("spam", run.id, tiny_model(s), {}, {}) for s in (1, 2)]
    assert [registry.load(version).scorer.weights[1] for version in versions] == [1, 2]


def test_the_lock_is_reentrant_and_keeps_other_threads_out(home):
    registry = open_registry()
    train(), train()
    other = threading.Thread(target=lambda: registry.promote("spam", 2, automatic=True))
    with registry.lock("spam"):
        other.start()
        other.join(0.5)
        assert registry.champion("spam") is None
        open_registry().promote("spam", 1, automatic=True)
    other.join()
    assert numbers(registry.past_champions("spam")) == [1]

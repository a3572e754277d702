import os
import uuid

import boto3
import pytest
from moto import mock_aws

from tests.store.samples import WAYS_TO_COPY, copy_version, tiny_model, train
from textmill.api import open_registry
from textmill.errors import InputError
from textmill.store import prune
from textmill.store.connection import local_path
from textmill.store.tracking import start_run


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_it_frees_only_what_nothing_can_reach(home, client):
    registry = open_registry()
    train(promote=True, trials=2)  # rollback can reach it
    refused = train(model=tiny_model(size=100_000), trials=2)
    train()
    client.set_registered_model_alias("spam", "pinned", "3")
    train(promote=True)
    train(trials=1)

    before = size(home)
    plan = prune.plan(open_registry(), None, keep_runs=1)
    [spam] = plan.models
    assert [version.number for version in spam.versions] == [refused.number]
    assert (spam.runs, len(spam.trials)) == ([refused.run_id], 4)
    assert size(home) == before

    assert prune.apply(open_registry(), plan) == plan
    assert before - size(home) >= plan.bytes > 800_000
    assert [v.number for v in registry.versions("spam") if registry.load(v)] == [1, 3, 4, 5]
    assert len(client.search_runs([client.get_experiment_by_name("spam").experiment_id])) == 5
    assert not prune.plan(open_registry(), "spam", keep_runs=1)


def test_it_checks_again_and_deletes_no_more_than_it_showed(home):
    registry = open_registry()
    train(), train()
    plan = prune.plan(open_registry(), "spam", keep_runs=0)
    assert [version.number for version in plan.models[0].versions] == [1]
    registry.promote("spam", 1, automatic=False)
    train()  # version 2 is now no longer the challenger
    assert not prune.apply(open_registry(), plan)
    assert all(registry.load(version) for version in registry.versions("spam"))
    assert len(registry.versions("spam")) == 3


def test_half_written_models_go_but_not_a_live_runs(home):
    with start_run(open_registry().store, "spam", "live", {}) as live:
        with start_run(open_registry().store, "spam", "ended", {}) as ended:
            for run in (live, ended):
                run.log_text("half", "model/MLmodel")
            assert not prune.plan(open_registry(), "spam", keep_runs=0)
        unknown = home / "artifacts" / "spam" / uuid.uuid4().hex  # as after restoring a backup
        unknown.mkdir()
        prune.apply(open_registry(), prune.plan(open_registry(), "spam", keep_runs=5))
        assert (local_path(live.artifact_uri) / "model").exists()
        assert not (local_path(ended.artifact_uri) / "model").exists()
        assert unknown.exists()


def test_runs_without_a_version_do_not_push_out_those_with_one(home):
    train(trials=1)
    for _ in range(2):
        with start_run(open_registry().store, "spam", "data report", {}):
            pass
    [spam] = prune.plan(open_registry(), "spam", keep_runs=1).models
    assert (len(spam.runs), spam.trials) == (1, [])


def test_files_that_the_ui_gave_another_name_stay(client):
    first = train()
    client.create_registered_model("copy")
    client.create_model_version("copy", f"runs:/{first.run_id}/model", first.run_id)
    train()
    prune.apply(open_registry(), prune.plan(open_registry(), "spam", keep_runs=0))
    assert (local_path(first.source) / "MLmodel").exists()

    with start_run(open_registry().store, "spam", "renamed later", {}) as run:
        run.log_text("kept", "note.txt")
    client.rename_experiment(run.experiment_id, "archive")
    train()
    assert not prune.plan(open_registry(), "spam", keep_runs=0)


@pytest.mark.parametrize("way", WAYS_TO_COPY)
def test_a_version_registered_under_a_second_name_stays_whole(client, way):
    registry, first = open_registry(), train(model=tiny_model(7))
    train(), train()
    copy_version(client, first, "prod", way)
    done = prune.apply(registry, prune.plan(registry, "spam", keep_runs=0))
    assert [version.number for version in done.models[0].versions] == [2]
    for reference in ("spam/1", "prod/1"):
        assert registry.load(registry.resolve(reference)).scorer.weights[1] == 7

    client.delete_model_version("spam", "1")
    prune.apply(registry, prune.plan(registry, "spam", keep_runs=0))
    assert registry.load(registry.resolve("prod/1")).scorer.weights[1] == 7


def test_a_server_that_deletes_by_prefix_loses_no_model(client, monkeypatch):
    # Without this check, MLflow deletes as its older releases do.
    check = "mlflow.store.artifact.s3_artifact_repo._is_object_key_within_path"
    monkeypatch.setattr(check, lambda *_: True)
    registry = open_registry()
    with mock_aws():
        boto3.client("s3", "us-east-1").create_bucket(Bucket="models")
        client.create_experiment("spam", "s3://models/spam")
        with start_run(registry.store, "spam", "retried", {}) as run:
            run.log_text("half", "model/MLmodel")
            version = registry.register("spam", run.id, tiny_model(7), {}, {})
        assert prune.apply(registry, prune.plan(registry, "spam", keep_runs=1)).bytes == 4
        assert not prune.plan(registry, "spam", keep_runs=1)
        assert registry.load(version).scorer.weights[1] == 7


def test_old_studies_go_but_never_the_newest(home):
    train()
    studies = home / "studies" / "spam"
    studies.mkdir(parents=True)
    for age, name in enumerate(["older.log", "newest.log"]):
        (studies / name).write_text("trials")
        os.utime(studies / name, (age, age))
    assert prune.apply(open_registry(), prune.plan(open_registry(), "spam", keep_runs=1)).bytes == 6
    assert [path.name for path in studies.iterdir()] == ["newest.log"]
    with pytest.raises(InputError, match="It has: spam"):
        prune.plan(open_registry(), "ham", keep_runs=1)

"""From a file and the stored labels to a registered, judged version."""

from dataclasses import replace

from prefect import flow

from textmill.api import open_registry
from textmill.config.job import Job
from textmill.orchestration import orphans
from textmill.store.locks import training_lock
from textmill.store.tracking import start_run
from textmill.system.terminal import tell
from textmill.tasks import announcing, data, history, promotion, recording, tuning
from textmill.training.results import TrainResult


@flow(name="train", flow_run_name="{job.name}", persist_result=False, validate_parameters=False)
def train(job: Job) -> TrainResult:
    with (
        orphans.owned(),
        announcing.failures(job, "train"),
        training_lock(job.name, lambda: tell(f"Waiting for another run of {job.name} to end.")),
    ):
        registry = open_registry()
        table = data.read(job)
        champion = history.champion_lineage(registry, job)
        stored = data.stored_labels(registry, job)
        checked = data.add_test_files(job, data.check(job, table, stored, champion))
        data.store_classes(registry, job, checked, stored)
        fingerprint = history.fingerprint(job, checked)
        if result := history.unchanged_result(registry, job, checked, fingerprint):
            return announcing.outcome(registry, job, result)

        with start_run(registry.store, job.name, "training", {}) as run:
            announcing.link(run)
            recording.log_inputs(job, checked, run)
            split = data.hold_out(job, checked)
            announcing.log_search(job, split)
            tuned = tuning.tune(job, split, fingerprint, run)
            evaluation = promotion.evaluate(job, checked, split, tuned)
            comparison = promotion.compare_with_champion(registry, job, evaluation)
            version = promotion.register(registry, job, evaluation, comparison, run)
            with registry.lock(job.name):
                verdict = promotion.judge(registry, job, checked, evaluation, comparison, version)
                # The alias moves last, so a run that is killed leaves no champion without a report.
                result = recording.report(registry, job, checked, evaluation, version, verdict, run)
                promotion.apply_verdict(registry, job, evaluation, version, verdict, fingerprint)
                result = replace(result, champion=version.number) if verdict.promoted else result
            announcing.post_verdict(job, version.number, verdict, evaluation.score, run)
        return announcing.outcome(registry, job, result)

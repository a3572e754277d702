"""From a labelled file to a registered, judged version."""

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
        checked = data.add_test_files(job, data.check(job, table, champion))
        fingerprint = history.fingerprint(job, checked)
        if result := history.unchanged_result(registry, job, checked, fingerprint):
            return announcing.outcome(registry, job, result)

        with start_run(registry.store, job.name, "training", {}) as run:
            announcing.link(run)
            recording.log_inputs(job, checked, run)
            split = data.hold_out(job, checked)
            tuned = tuning.tune(job, split, fingerprint, run)
            challenger = promotion.evaluate(job, checked, split, tuned)
            version = promotion.register(registry, job, challenger, run)
            verdict = promotion.judge(registry, job, checked, challenger, version, fingerprint)
            announcing.post_verdict(job, version.number, verdict, challenger.score, run)
            result = recording.report(registry, job, checked, challenger, version, verdict, run)
        return announcing.outcome(registry, job, result)

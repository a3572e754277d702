"""From a labelled file to a registered, judged version."""

from prefect import flow

from textmill.config.job import Job
from textmill.results import TrainResult
from textmill.store.locks import training_lock
from textmill.store.tracking import start_run
from textmill.tasks import announcing, data, history, orphans, promotion, recording, tuning
from textmill.terminal import tell


@flow(name="train", flow_run_name="{job.name}", persist_result=False, validate_parameters=False)
def train(job: Job) -> TrainResult:
    with (
        orphans.owned(),
        announcing.failures(job, "train"),
        training_lock(job.name, lambda: tell(f"Waiting for another run of {job.name} to end.")),
    ):
        table = data.read(job)
        checked = data.add_test_files(job, data.check(job, table, history.champion_lineage(job)))
        fingerprint = history.fingerprint(job, checked)
        if result := history.unchanged_result(job, checked, fingerprint):
            return announcing.outcome(job, result)

        with start_run(job.name, "training", {}) as run:
            announcing.link(run)
            recording.log_inputs(job, checked, run)
            split = data.hold_out(job, checked)
            tuned = tuning.tune(job, split, fingerprint, run)
            challenger = promotion.evaluate(job, checked, split, tuned)
            version = promotion.register(job, challenger, run)
            verdict = promotion.judge(job, checked, challenger, version, fingerprint)
            announcing.post_verdict(job, version.number, verdict, challenger.score, run)
            result = recording.report(job, checked, challenger, version, verdict, run)
        return announcing.outcome(job, result)

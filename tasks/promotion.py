"""Scoring the tuned model, registering it, and putting it to the gate."""

from dataclasses import dataclass

import numpy as np

from textmill.arrays import Indicators
from textmill.config.job import Job
from textmill.data.lineage import Lineage, read_lineage
from textmill.data.split import Split
from textmill.evaluation.metrics import Predictions, format_score
from textmill.evaluation.scoring import predict_labelled
from textmill.monitoring.drift_baseline import Baseline
from textmill.promotion import gate
from textmill.promotion.evidence import Entrant, Rivalry, measure_rivalry, measure_skill
from textmill.promotion.verdict import Verdict
from textmill.store.registry import Registry, Version
from textmill.store.tracking import Run
from textmill.tasks.data import Checked
from textmill.tasks.history import ACCEPTED, FINGERPRINT, UNREACHABLE, unless_files_are_lost
from textmill.tasks.step import step
from textmill.training.records import SearchResult

_EARLIER_CHAMPIONS = 3
_RELOAD_ROWS = 200
_MOST_KEPT_VECTORS = 100_000  # about 3 KB each
_AMPLE_HELD_OUT_ROWS = 500


@dataclass(frozen=True)
class Challenger:
    """The tuned model, scored on rows that no choice was made on."""

    split: Split
    tuned: SearchResult
    lineage: Lineage
    held_out: Predictions
    contender_scores: dict[str, float]

    @property
    def score(self) -> float | None:
        score = self.contender_scores[self.tuned.chosen.name]
        return None if np.isnan(score) else score


@step("evaluate")
def evaluate(job: Job, checked: Checked, split: Split, tuned: SearchResult) -> Challenger:
    index = tuned.out_of_fold.positive
    positive = None if index is None else split.train.classes[index]
    batch = split.held_out.batch
    batch = batch.keeping_vectors() if len(batch) <= _MOST_KEPT_VECTORS else batch
    answers = {
        c.name: predict_labelled(c.model, split.held_out, positive, batch) for c in tuned.contenders
    }
    return Challenger(
        split,
        tuned,
        Lineage.of(checked.data, split.train, job.metric, positive),
        answers[tuned.chosen.name],
        {name: predictions.score(job.metric) for name, predictions in answers.items()},
    )


@step("register", retry=True)
def register(registry: Registry, job: Job, challenger: Challenger, run: Run) -> Version:
    tags = {
        "metric": job.metric,
        "data": job.model_dump(mode="json")["data"],
        "data_fingerprint": challenger.lineage.fingerprint,
        "training_rows": len(challenger.split.train),
        "model": challenger.tuned.description,
    }
    if challenger.score is not None:
        tags["score"] = challenger.score
    train = challenger.split.train
    baseline = Baseline.of(train.batch.texts, train.keys, _fresh_decisions(job, challenger))
    extras = {Lineage.kind: challenger.lineage, Baseline.kind: baseline}
    return registry.register(job.name, run.id, challenger.tuned.chosen.model, extras, tags)


@step("gate")
def judge(
    registry: Registry,
    job: Job,
    checked: Checked,
    challenger: Challenger,
    version: Version,
    fingerprint: str,
) -> Verdict:
    split, tuned = challenger.split, challenger.tuned
    ours = Entrant(version.number, registry.load(version), challenger.lineage)
    sample = split.train.batch[:_RELOAD_ROWS]
    reloads = np.allclose(
        ours.model.probabilities(sample), tuned.chosen.model.probabilities(sample)
    )
    out_of_fold = (tuned.out_of_fold, split.train[tuned.out_of_fold_rows])
    skill = measure_skill(job, ours, (challenger.held_out, split.held_out), out_of_fold)

    def against(other: Version) -> Rivalry | None:
        with unless_files_are_lost():
            lineage = read_lineage(registry.folder(other))
            theirs = Entrant(other.number, registry.load(other), lineage)
            return measure_rivalry(job, ours, challenger.held_out, theirs, split.held_out)
        return None

    with registry.lock(job.name):  # so that the champion that is judged is the one replaced
        champion = registry.champion(job.name)
        rivalry = against(champion) if champion else None
        earlier = map(against, registry.past_champions(job.name)[:_EARLIER_CHAMPIONS])
        case = gate.Case(
            job,
            version.number,
            reloads,
            tuned.chosen.latency_ms,
            skill,
            checked.validation.checks,
            registry.is_held(job.name),
            rivalry,
            [each.comparison for each in earlier if each and each.comparison],
            champion.number if champion and not rivalry else None,
        )
        verdict = gate.decide(case)
        if verdict.promoted:
            registry.promote(job.name, version.number, automatic=True)
        tags = _tags(verdict) | {ACCEPTED: job.accept_changes}
        tags |= {UNREACHABLE + form: name for form, name in tuned.unreachable.items()}
        if not tuned.interrupted:  # written last: a run that was cut short anywhere is done again
            tags[FINGERPRINT] = fingerprint
        registry.annotate(version, tags, _description(job, challenger, verdict))
    return verdict


def _fresh_decisions(job: Job, challenger: Challenger) -> Indicators:
    """What the model says of each distinct text of its data when it has not learned from it."""
    split, tuned = challenger.split, challenger.tuned
    decisions, keys = tuned.out_of_fold.decisions, split.train.keys[tuned.out_of_fold_rows]
    if not job.test:  # a test file may itself have drifted
        # Held-out rows are best, as the final model judged them and not a fold's.
        borrowed = 0 if len(split.held_out) >= _AMPLE_HELD_OUT_ROWS else len(keys)
        decisions = np.concatenate([challenger.held_out.decisions, decisions[:borrowed]])
        keys = np.concatenate([split.held_out.keys, keys[:borrowed]])
    return decisions[np.unique(keys, return_index=True)[1]]


def _tags(verdict: Verdict) -> dict[str, object]:
    tags: dict[str, object] = {"promoted": verdict.promoted, "reason": verdict.reason}
    if changes := verdict.changes:
        tags["rows_added"], tags["rows_removed"] = changes.added, changes.removed
        tags["rows_relabelled"] = changes.relabelled
    if comparison := verdict.comparison:
        tags["gain_interval"] = f"{comparison.low:+.4f} to {comparison.high:+.4f}"
    return tags


def _description(job: Job, challenger: Challenger, verdict: Verdict) -> str:
    split = challenger.split
    return (
        f"{'Promoted' if verdict.promoted else 'Not promoted'}. {verdict.reason}\n\n"
        f"This is {challenger.tuned.description}, which learned {len(split.train.classes)} classes "
        f"from {len(split.train):,} rows of {job.model_dump(mode='json')['data']}. It scores "
        f"{job.metric} {format_score(job.metric, challenger.score)} on "
        f"{len(split.held_out):,} held-out rows."
    )

"""Scoring the tuned model, registering it, and putting it to the gate."""

import json
from dataclasses import dataclass

import numpy as np

from textmill.config.job import Job
from textmill.data.lineage import Lineage
from textmill.data.split import FEWEST_HELD_OUT_ROWS, Split, resampling_units
from textmill.evaluation.intervals import Estimate, estimate
from textmill.evaluation.metrics import Predictions, describe_score
from textmill.evaluation.scoring import predict_labelled
from textmill.monitoring.drift_baseline import Baseline
from textmill.promotion import gate, tags
from textmill.promotion.answers import ScoredRows, StoredAnswers
from textmill.promotion.baselines import compare_with_baselines
from textmill.promotion.champions import earlier_champions, load_champion
from textmill.promotion.comparison import ChampionComparison, compare
from textmill.promotion.evidence import Evidence
from textmill.promotion.floors import floors_of, withholding_of
from textmill.promotion.models import Challenger
from textmill.promotion.verdict import Verdict
from textmill.promotion.waiting import held_back, waiting_challenger
from textmill.store.registry import Registry, Version
from textmill.store.tracking import Run
from textmill.tasks.data import Checked
from textmill.tasks.step import step
from textmill.training.records import SearchResult

_RELOAD_ROWS = 200
_MOST_KEPT_VECTORS = 100_000  # about 3 KB each
_AMPLE_HELD_OUT_ROWS = 500


@dataclass(frozen=True)
class Evaluation:
    """A search's models, scored on any held-out rows. The chosen one is the challenger."""

    split: Split
    tuned: SearchResult
    challenger: Challenger
    contender_scores: dict[str, float]
    estimate: Estimate  # of the challenger's score, on `challenger.scored`

    @property
    def held_out(self) -> Predictions:
        return self.challenger.held_out.predictions

    @property
    def lineage(self) -> Lineage:
        return self.challenger.lineage

    @property
    def score(self) -> float | None:
        return self.estimate.score

    @property
    def cross_validated(self) -> bool:
        return not len(self.challenger.held_out) and bool(len(self.challenger.out_of_fold))


@step("evaluate")
def evaluate(job: Job, checked: Checked, split: Split, tuned: SearchResult) -> Evaluation:
    index = tuned.out_of_fold.positive
    positive = None if index is None else split.train.classes[index]
    batch = split.held_out.batch
    batch = batch.keeping_vectors() if len(batch) <= _MOST_KEPT_VECTORS else batch
    answers = {
        c.name: predict_labelled(c.model, split.held_out, positive, batch) for c in tuned.contenders
    }
    challenger = Challenger(
        tuned.chosen.model,
        Lineage.of(checked.data, split.train, job.metric, positive),
        ScoredRows(split.held_out, answers[tuned.chosen.name]),
        ScoredRows(split.train[tuned.out_of_fold_rows], tuned.out_of_fold),
    )
    scores = {name: predictions.score(job.metric) for name, predictions in answers.items()}
    scored = challenger.scored
    score = estimate(scored.predictions, job.metric, resampling_units(scored.data, job))
    return Evaluation(split, tuned, challenger, scores, score)


@step("compare with the champion", retry=True)
def compare_with_champion(
    registry: Registry, job: Job, evaluation: Evaluation
) -> ChampionComparison | None:
    """None if there is no champion, or if it does not load."""
    version = registry.champion(job.name)
    champion = load_champion(registry, version) if version else None
    return compare(job, evaluation.challenger, champion) if champion else None


@step("register", retry=True)
def register(
    registry: Registry,
    job: Job,
    evaluation: Evaluation,
    comparison: ChampionComparison | None,
    run: Run,
) -> Version:
    challenger, split = evaluation.challenger, evaluation.split
    facts = {
        "metric": job.metric,
        "data": job.model_dump(mode="json")["data"],
        "data_fingerprint": challenger.lineage.fingerprint,
        "training_rows": len(split.train),
        "model": evaluation.tuned.description,
        tags.SCORED_ROWS: len(challenger.scored),
        tags.SCORED_FINGERPRINT: challenger.scored.data.fingerprint,
        tags.CROSS_VALIDATED: evaluation.cross_validated,
        tags.SLICES: json.dumps(job.slices),
        tags.ALLOW_NEW_CLASSES: job.allow_new_classes,
        tags.FLOORS: floors_of(job),
        tags.WITHHOLDING: withholding_of(job),
    }
    if evaluation.score is not None:
        facts["score"] = evaluation.score
    if job.split.group:
        facts[tags.GROUP] = job.split.group
    selected = comparison.selected_keys if comparison else np.empty(0, np.uint64)
    extras = [
        challenger.lineage,
        StoredAnswers.of(challenger.model.classes, challenger.sample, selected),
        _drift_baseline(job, evaluation),
    ]
    parts = {each.kind: each for each in extras}
    # A challenger that waits may be on trial. Only one that passes the gate too takes its alias.
    is_free = waiting_challenger(registry, job.name) is None
    return registry.register(
        job.name, run.id, challenger.model, parts, facts, as_challenger=is_free
    )


@step("gate")
def judge(
    registry: Registry,
    job: Job,
    checked: Checked,
    evaluation: Evaluation,
    comparison: ChampionComparison | None,
    version: Version,
) -> Verdict:
    """Call this under the registry's lock, so that the champion judged is the one replaced."""
    challenger, champion = evaluation.challenger, registry.champion(job.name)
    if (champion and champion.number) != (comparison and comparison.version):
        comparison = compare_with_champion(registry, job, evaluation)
    earlier = earlier_champions(registry, champion) if champion and comparison else []
    train = evaluation.split.train
    sample = (train.batch or train.unlabelled.batch or train.inputs.batch(train.classes))[
        :_RELOAD_ROWS
    ]
    saved = registry.load(version).probabilities(sample)
    verdict = gate.decide(
        Evidence(
            job,
            version.number,
            np.allclose(saved, challenger.model.probabilities(sample)),
            evaluation.tuned.chosen.latency_ms,
            compare_with_baselines(job, challenger),
            challenger.out_of_fold.predictions,
            checked.validation.checks,
            registry.is_held(job.name),
            comparison,
            [compare(job, challenger, each) for each in earlier],
            champion.number if champion and not comparison else None,
            has_labels=bool(len(train)),
        )
    )
    return held_back(verdict, job, version.number, has_champion=champion is not None)


@step("record the verdict")
def apply_verdict(
    registry: Registry,
    job: Job,
    evaluation: Evaluation,
    version: Version,
    verdict: Verdict,
    fingerprint: str,
) -> None:
    """Record the verdict and only then promote, so that no champion is ever without one."""
    facts: dict[str, object] = {
        tags.PROMOTED: tags.PENDING if verdict.promoted else False,
        "reason": verdict.reason,
        tags.ACCEPTED: job.accept_changes,
    }
    if verdict.waiting:
        champion = registry.champion(job.name)
        facts[tags.PROMOTED] = tags.WAITING
        facts[tags.WAITS_BEHIND] = champion.number if champion else "none"
    if verdict.promoted or verdict.waiting:
        registry.make_challenger(version)
    if changes := verdict.changes:
        facts["rows_added"], facts["rows_removed"] = changes.added, changes.removed
        facts["rows_relabelled"] = changes.relabelled
    if gain := verdict.comparison:
        facts[tags.GAIN], facts[tags.COMPARED_WITH] = gain.gain, gain.version
        facts["gain_interval"] = f"{gain.low:+.4f} to {gain.high:+.4f}"
    facts |= {tags.UNREACHABLE + form: name for form, name in evaluation.tuned.unreachable.items()}
    if not evaluation.tuned.interrupted:  # without it, the next run trains again
        facts[tags.FINGERPRINT] = fingerprint
    registry.annotate(version, facts, _description(job, evaluation, verdict))
    if verdict.promoted:
        registry.promote(job.name, version.number, automatic=True)
        registry.annotate(version, {tags.PROMOTED: True})


def _drift_baseline(job: Job, evaluation: Evaluation) -> Baseline:
    """The training texts' profile, and the model's answers for texts that it has not learned."""
    held_out, out_of_fold = evaluation.challenger.held_out, evaluation.challenger.out_of_fold
    if job.test:  # a test file may itself have drifted
        scored = [out_of_fold]
    else:  # held-out rows are best, as the final model answered them and not a fold's
        scored = [held_out] if len(held_out) >= _AMPLE_HELD_OUT_ROWS else [held_out, out_of_fold]
    decisions = np.concatenate([each.predictions.decisions for each in scored])
    _, distinct = np.unique(np.concatenate([each.data.keys for each in scored]), return_index=True)
    decisions, train = decisions[distinct], evaluation.split.train
    texts, keys = train.batch.texts, train.keys
    if len(decisions) < FEWEST_HELD_OUT_ROWS and len(unlabelled := train.unlabelled):
        # A few labelled rows say little about what ordinary texts are like.
        answers = evaluation.challenger.model.classify(unlabelled.batch[:_AMPLE_HELD_OUT_ROWS])
        decisions = np.concatenate([decisions, answers.decisions])
        texts, keys = texts + unlabelled.batch.texts, train.all_keys
    return Baseline.of(texts, keys, decisions)


def _description(job: Job, evaluation: Evaluation, verdict: Verdict) -> str:
    train, rows = evaluation.split.train, len(evaluation.challenger.scored)
    score = describe_score(job.metric, evaluation.score, rows, evaluation.cross_validated)
    return (
        f"{verdict.outcome.capitalize()}. {verdict.reason}\n\n"
        f"This is {evaluation.tuned.description}, which learned {len(train.classes)} classes "
        f"from {len(train):,} labelled rows. Its data is {job.model_dump(mode='json')['data']}. "
        f"It has {score}."
    )

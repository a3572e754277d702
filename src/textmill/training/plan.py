"""How a preset spends its budget: a sparse model first, then larger kinds while time allows."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from textmill.config.candidate import Candidate
from textmill.config.job import PRESET_SECONDS, Job
from textmill.data.split import Fold, Split
from textmill.errors import InputError, TextmillError
from textmill.evaluation.goal import Goal
from textmill.neural.cache import embed
from textmill.neural.encoder import Encoder
from textmill.system.environment import cores
from textmill.training import boosting, defaults
from textmill.training.contest import hold_contest
from textmill.training.encoders import Encoders, pretrained_in
from textmill.training.families import FAMILIES
from textmill.training.finalists import (
    Finalist,
    averaged,
    best_of,
    is_likelier,
    linear_blend,
    mixed_blend,
    single,
)
from textmill.training.folds import network_fold, search_folds
from textmill.training.materials import Materials
from textmill.training.records import SearchResult, TrialRecord
from textmill.training.search import Search
from textmill.training.space import Space
from textmill.training.spreading import spread_encoder, with_cleaned_texts
from textmill.training.studies import open_study
from textmill.training.workers import Workers
from textmill.training.workspace import Workspace

_TREES_SHARE = 0.3  # of a search's time, in a job with feature columns
_FINAL_SHARE = 0.05  # of the time left, kept for blending and measuring
_LEAST_FINE_TUNING_SECONDS = 45
_PAIR_SECONDS = 180  # with less, too much of it would go on starting and validating two networks
_SPARSE_CHARACTERS_A_SECOND = 300_000  # a sparse search of large data is given time in proportion


@dataclass(frozen=True)
class Listener:
    on_stage: Callable[[str], None] = lambda description: None
    on_trial: Callable[[TrialRecord], None] = lambda record: None
    on_note: Callable[[str], None] = lambda note: None


class Tuner:
    """`fingerprint` names the data and the job, so that a killed search is known again."""

    def __init__(
        self, job: Job, split: Split, fingerprint: str, workers: Workers, listener: Listener
    ) -> None:
        self._deadline = time.monotonic() + job.seconds
        self._job, self._split, self._fingerprint = job, split, fingerprint
        self._workers, self._listener = workers, listener
        self._finalists: list[Finalist] = []
        self._trials: list[TrialRecord] = []
        self._notes: list[str] = []
        self._interrupted = False
        self._encoders = Encoders(job, split.train.batch, listener.on_stage, self._note)
        self._unconcluded: Search | None = None

        data = split.train
        self._space = defaults.sparse_space(job, data)
        candidates = self._space.corners()
        folds = search_folds(split, job)
        self._network_fold = network_fold(split, folds[0])
        self._has_networks = any(FAMILIES[each.model].reads_text for each in candidates)
        self._workspace = Workspace(
            data.batch,
            data.targets,
            [self._network_fold] if self._has_networks else folds,  # so that all trials compare
            Goal.of(job, data.classes, data.targets, data.multilabel),
            Materials.for_candidates(candidates, data.inputs),
            job.seed,
            data.rows.weights,
        )

    def run(self) -> SearchResult:
        try:
            self._run_stages()
        except KeyboardInterrupt:
            if self._unconcluded and self._unconcluded.outcomes:
                self._conclude(self._unconcluded, deadline=0)
            if not self._finalists:
                raise
            self._note("The search was interrupted, so this is the best model found until then.")
            self._interrupted = True
        contenders, winner, judged = hold_contest(self._finalists, self._workspace, self._job)
        pretrained = dict.fromkeys(pretrained_in([e.model for e in contenders if e.chosen]))
        return SearchResult(
            contenders,
            winner.description,
            winner.settings | ({"pretrained": ", ".join(pretrained)} if pretrained else {}),
            self._trials,
            judged.predictions,
            winner.rows,
            self._notes,
            self._interrupted,
            self._encoders.unreachable,
        )

    def _run_stages(self) -> None:
        job, texts = self._job, self._workspace.batch.texts
        may_encode = job.preset != "fast" and not self._has_networks
        encoders = self._encoders.frozen(self._workers.slots)
        encoder = next(encoders, None) if may_encode else None
        seconds, trials = job.seconds, job.trials
        ample = max(PRESET_SECONDS["fast"], sum(map(len, texts)) / _SPARSE_CHARACTERS_A_SECOND)
        if encoder:
            seconds = seconds if job.repeatable else min(seconds / 2, ample)
            trials = trials and (trials + 1) // 2
        elif may_encode and not (job.budget or job.trials):
            seconds = min(seconds, ample)
        halfway = time.monotonic() + seconds / 2
        self._workspace = with_cleaned_texts(self._workspace, self._workers, halfway)
        sparse = self._open("sparse", self._space, self._workspace, defaults.SPARSE_PORTFOLIO)
        self._search(sparse, seconds, trials)
        if encoder and job.trials != 1:
            best_sparse = sparse.outcomes[0][1].candidate
            encoder = self._add_encoder(chain([encoder], encoders), best_sparse)
        if encoder and job.preset == "best":
            self._add_networks(encoder)

    def _add_encoder(self, encoders: Iterator[Encoder], best_sparse: Candidate) -> Encoder:
        """Search with the first that can encode every row in time. Returns the last one tried."""
        job, sparse = self._job, self._workspace
        fine_tunes = job.preset == "best"
        for encoder in encoders:
            vectors = embed(
                spread_encoder(encoder, self._workers),
                sparse.batch.texts,
                deadline=time.monotonic() + (0.25 if fine_tunes else 0.8) * self._left(),
                on_progress=lambda done, of: self._listener.on_stage(f"Encoding {done:,}/{of:,}"),
            )
            if vectors is not None:
                break
        else:
            self._note(f"{encoder.name} cannot encode every row in time. Raise --budget to use it.")
            return encoder
        workspace = replace(
            sparse,
            materials=replace(sparse.materials, encoder=encoder),
            ready=sparse.ready | {((), encoder.extraction): vectors},
        )
        space = defaults.encoder_space(job, self._split.train, best_sparse)
        search = self._open("encoder", space, workspace, defaults.ENCODER_PORTFOLIO)
        trials = job.trials and max(job.trials - len(self._trials) - fine_tunes, 1)
        share = 0.15 if self._wants_trees else 0.05  # the rest is for fine-tuning
        self._search(search, (share if fine_tunes else 1) * self._left(), trials)
        return encoder

    def _add_networks(self, frozen: Encoder) -> None:
        if self._left() < _LEAST_FINE_TUNING_SECONDS:
            self._note("No time was left to fine-tune. Raise --budget.")
            return
        job, partner = self._job, best_of(self._finalists, self._workspace)
        folds = [network_fold(self._split, fold) for fold in self._workspace.folds[:2]]
        # Two networks do better than one that trains twice as long, and between them learn from
        # every row.
        may_pair = (
            job.blend
            and not job.trials
            and not self._split.folding.by_time  # the second would know only older rows
            and self._left() > _PAIR_SECONDS
            and np.isin(folds[-1].validation, partner.rows).all()
            and self._encoders.is_quick_enough(frozen.transform, times=3)
        )
        try:
            self._fine_tune(folds if may_pair else folds[:1], partner)
        except TextmillError as error:  # such as memory running out, or a model that cannot learn
            self._note(f"Going on with the models found so far; --force tries again. {error}")

    def _fine_tune(self, folds: list[Fold], partner: Finalist) -> None:
        """A network for each fold, for as long as they add to what `partner` knows."""
        workspace = self._workspace

        def blended(network: Finalist) -> Finalist:
            blend = mixed_blend(network, partner, workspace) if self._job.blend else network
            return blend if self._encoders.is_quick_enough(blend.fit().scores) else network

        if not (first := self._train(folds[0], share=1 / len(folds))):
            return
        self._finalists.append(blended(first))
        if len(folds) == 1 or not is_likelier(self._finalists[-1], partner, workspace):
            return
        second = self._train(folds[1], share=1, second=True)
        if not second or not is_likelier(blended(second), partner, workspace):
            return
        pair = replace(averaged([first, second], workspace), description="two fine-tuned encoders")
        pair = mixed_blend(pair, partner, workspace)
        if self._encoders.is_quick_enough(pair.fit().scores):
            self._finalists[-1] = pair

    def _train(self, fold: Fold, share: float, *, second: bool = False) -> Finalist | None:
        """One network, in this share of the time that is left, if an encoder can be had."""
        seconds = share * self._left()
        if self._job.repeatable:  # as on two cores, so that every machine chooses alike
            seconds = PRESET_SECONDS["best"] * 2 / cores()
        if not (encoder := self._encoders.to_fine_tune(seconds, second=second)):
            return None
        self._listener.on_stage(f"Fine-tuning {encoder}")
        workspace = replace(self._workspace, seed=self._workspace.seed + second)
        space = Space.of({"fine-tuned": {"model": "fine_tuned", "encoder": encoder}})
        search = self._open("fine-tuned", space, workspace, [], fold)
        search.run(time.monotonic() + share * (1 - _FINAL_SHARE) * self._left(), trials=1)
        self._unconcluded = None
        return replace(single(*search.outcomes[0], workspace), description="a fine-tuned encoder")

    def _open(
        self,
        kind: str,
        space: Space,
        workspace: Workspace,
        portfolio: list[dict[str, Any]],
        fold: Fold | None = None,  # for networks
    ) -> Search:
        job = self._job
        study, hints = open_study(
            job.name, kind, self._fingerprint, job.seed, learn_from_last=not job.repeatable
        )
        fold = fold or self._network_fold
        search = Search(job, space, workspace, fold, self._workers, study, self._record)
        first, *rest = portfolio if portfolio and not job.variants else [{}]
        for variant in space.variants:
            search.enqueue(first | {"variant": variant}, required=job.all_variants)
        for wish in (*hints, *rest):
            search.enqueue(wish)
        self._unconcluded = search
        return search

    def _search(self, search: Search, seconds: float, trials: int | None) -> None:
        self._listener.on_stage("Searching")
        started, seconds = time.monotonic(), min(seconds, self._left())
        kept = _FINAL_SHARE + (_TREES_SHARE if self._wants_trees else 0)
        search.run(started + (1 - kept) * seconds, trials)
        if not search.outcomes:
            raise InputError(f"No candidate could be fitted: {search.records[0].error}.")
        self._conclude(search, started + (1 - _FINAL_SHARE) * seconds)

    def _conclude(self, search: Search, deadline: float) -> None:
        """Fit the search's winner, or with `all_variants` each variant's. A `deadline` of 0 is an
        interrupt, which leaves the trees out.
        """
        self._listener.on_stage("Fitting the best")
        workspace, job = search.workspace, self._job
        for name in search.space.variants if job.all_variants else [search.outcomes[0][0]]:
            outcomes = [outcome for variant, outcome in search.outcomes if variant == name]
            if not outcomes:
                self._note(f"The variant {name!r} could not be fitted.")
                continue
            members = outcomes if job.blend else outcomes[:1]
            linear = linear_blend(name, members, workspace).fitted()
            self._finalists.append(linear)
            self._unconcluded = None
            if self._wants_trees and not outcomes[0].network and deadline:
                soft_labels = self._split.train.soft_labels(job)
                trees = boosting.boost(name, outcomes[0], workspace, soft_labels, deadline)
                self._finalists += [mixed_blend(trees, linear, workspace).fitted()] if trees else []
        workspace.forget_folds()

    @property
    def _wants_trees(self) -> bool:
        data = self._split.train
        few_classes = len(data.classes) <= boosting.MOST_CLASSES
        return self._job.blend and bool(data.inputs.features) and few_classes

    def _record(self, record: TrialRecord) -> None:
        self._trials.append(replace(record, number=len(self._trials) + 1))
        self._listener.on_trial(self._trials[-1])

    def _note(self, note: str) -> None:
        self._notes.append(note)
        self._listener.on_note(note)

    def _left(self) -> float:
        return max(self._deadline + self._encoders.waited - time.monotonic(), 0)

"""What the stages of a preset share: the data, the budget and all that they have found so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from textmill.arrays import Floats
from textmill.config.job import Job
from textmill.data.batch import Batch
from textmill.data.split import Split
from textmill.models.latency import latency_ms
from textmill.neural.encoder import Encoder
from textmill.training.budget import Budget
from textmill.training.candidate import Candidate
from textmill.training.defaults import sparse_space
from textmill.training.records import EncoderUse, TrialRecord, ValidatedModel
from textmill.training.scarcity import has_few_labels
from textmill.training.search import Search
from textmill.training.space import Space
from textmill.training.studies import open_study
from textmill.training.workers import Workers
from textmill.training.workspace import Workspace


@dataclass(frozen=True)
class Listener:
    """Callbacks that are told how a search is going."""

    on_status: Callable[[str], None] = lambda status: None
    on_trial: Callable[[TrialRecord], None] = lambda record: None
    on_note: Callable[[str], None] = lambda note: None


class SearchState:
    """The one argument of every stage, which reads it and adds to it."""

    def __init__(
        self, job: Job, split: Split, fingerprint: str, workers: Workers, listener: Listener
    ) -> None:
        self.job, self.split, self.fingerprint = job, split, fingerprint
        self.workers, self.listener = workers, listener
        self.budget = Budget(job)
        self.space = sparse_space(job, split.train)
        self.workspace = Workspace.of(job, split, self.space.corners())
        self.has_few_labels = has_few_labels(job, split)
        # The rows by which an encoder is chosen and a model is timed.
        examples = max(split.train.batch, split.train.unlabelled.batch[:100], key=len)
        self.examples = examples or split.held_out.batch[:100]

        self.models: list[ValidatedModel] = []  # the winner is chosen from these
        self.middle_stage: ValidatedModel | None = None  # between n-grams and a large encoder
        self.few_label_model: ValidatedModel | None = None  # among `models`; already calibrated
        self.trials: list[TrialRecord] = []
        self.notes: list[str] = []
        self.sparse_search: Search | None = None
        self.best_sparse = Candidate()
        self.encoder_names: list[str] = []  # that may be used, the most accurate first
        self.vectors: dict[str, Floats] = {}  # of every training row, by the encoder's name
        self.encoder: Encoder | None = None
        self.faster_encoders: Iterator[Encoder] = iter(())  # to fall back on; loaded on demand
        self.slow_encoders: set[str] = set()  # those that break `max_latency_ms`
        self.unreachable: dict[EncoderUse, str] = {}

    def note(self, note: str) -> None:
        """Tell the user something, now and in the run's summary."""
        self.notes.append(note)
        self.listener.on_note(note)

    def is_fast_enough(self, predict: Callable[[Batch], object], times: float = 1) -> bool:
        """Whether `predict`, if it took this many times as long, would meet `max_latency_ms`."""
        limit = self.job.max_latency_ms
        return not limit or times * latency_ms(predict, self.examples) <= limit

    def new_search(
        self,
        name: str,
        space: Space,
        workspace: Workspace,
        portfolio: Sequence[dict[str, Any]] = (),
    ) -> Search:
        """An Optuna search that starts with `portfolio` and the best trials of the last run."""
        job = self.job
        study, last_best = open_study(
            job.name, name, self.fingerprint, job.seed, learn_from_last=not job.repeatable
        )
        search = Search(job, space, workspace, self.workers, study, self._record)
        first, *rest = portfolio if portfolio and not job.variants else [{}]
        for variant in space.variants:
            search.enqueue(first | {"variant": variant}, required=job.all_variants)
        for settings in (*last_best, *rest):
            search.enqueue(settings)
        return search

    def _record(self, record: TrialRecord) -> None:
        if self.budget.trials_left:
            self.budget.trials_left -= 1
        self.trials.append(replace(record, number=len(self.trials) + 1))
        self.listener.on_trial(self.trials[-1])

"""The presets, each a list of stages, and the function that runs one."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from textmill.config.job import Job, Preset
from textmill.data.split import Split
from textmill.training.few_labels import learn_from_few_labels, limit_trials
from textmill.training.networks import fine_tune
from textmill.training.prototypes import add_prototypes
from textmill.training.records import SearchResult
from textmill.training.selection import choose_model
from textmill.training.stages import (
    announce_test_time,
    encode_rows,
    fit_middle_stage,
    load_encoder,
    plan_encoder,
    search_sparse,
    search_with_encoder,
)
from textmill.training.state import Listener, SearchState
from textmill.training.workers import Workers, local_workers

# A training stage spends some of `state.budget`, and adds any model that it fits to `state.models`.
# It is not the same as a stage of a cascade, which is a model (see `models/staged.py`).
Stage = Callable[[SearchState], None]
PRESETS: dict[Preset, list[Stage]] = {
    "fast": [search_sparse, announce_test_time],
    "balanced": [
        partial(plan_encoder, encoding_share=0.5),
        search_sparse,
        load_encoder,
        announce_test_time,
        partial(encode_rows, share=0.8),
        partial(fit_middle_stage, share=0.6),
        partial(search_with_encoder, search_share=1),
        add_prototypes,
    ],
    "best": [
        partial(plan_encoder, encoding_share=0.3),
        search_sparse,
        load_encoder,
        announce_test_time,
        partial(encode_rows, share=0.25),
        partial(fit_middle_stage, share=0.15),
        partial(search_with_encoder, search_share=0.05, trials_kept=1),
        add_prototypes,
        fine_tune,
    ],
}
_FEW_LABELS_WITH_ENCODERS: list[Stage] = [
    limit_trials,
    partial(plan_encoder, encoding_share=0.5),
    search_sparse,
    load_encoder,
    partial(encode_rows, share=0.6),
    partial(search_with_encoder, search_share=0.2),
    learn_from_few_labels,
    announce_test_time,
]
# These take the place of `PRESETS` when labels are few (see `scarcity.py`).
FEW_LABEL_PRESETS: dict[Preset, list[Stage]] = {
    "fast": [limit_trials, search_sparse, learn_from_few_labels, announce_test_time],
    "balanced": _FEW_LABELS_WITH_ENCODERS,
    "best": [*_FEW_LABELS_WITH_ENCODERS, fine_tune],
}


def run_search(
    job: Job,
    split: Split,
    fingerprint: str = "",
    workers: Workers | None = None,
    listener: Listener | None = None,
) -> SearchResult:
    """Run the stages of the job's preset, and choose the best of the models that they fit.

    `fingerprint` identifies the data and the job, so that a search that was killed can resume.
    With no `workers`, trials run on threads of this process.
    """
    with nullcontext(workers) if workers else local_workers() as pool:
        state = SearchState(job, split, fingerprint, pool, listener or Listener())
        try:
            for stage in (FEW_LABEL_PRESETS if state.has_few_labels else PRESETS)[job.preset]:
                stage(state)
        except KeyboardInterrupt:
            if not state.models:
                raise
            state.note("The search was interrupted, so this is the best model found until then.")
            return choose_model(state, interrupted=True)
        return choose_model(state, interrupted=False)

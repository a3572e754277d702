"""The stages that search for a linear model: on n-grams, then with an encoder's vectors too."""

import time
from itertools import chain

from textmill.config.job import PRESET_SECONDS
from textmill.errors import InputError
from textmill.neural.cache import embed
from textmill.training import defaults
from textmill.training.blending import blend_linear, blend_two
from textmill.training.boosting import can_boost, fit_trees
from textmill.training.encoders import frozen_encoders
from textmill.training.search import Search
from textmill.training.spreading import spread_encoder, with_cleaned_texts
from textmill.training.state import SearchState

FINAL_SHARE = 0.05  # of a search's time, kept for blending and measuring
_TREES_SHARE = 0.3  # of a search's time, kept for the trees in a job with feature columns
_SPARSE_CHARACTERS_A_SECOND = 300_000


def load_encoder(state: SearchState, encoding_share: float) -> None:
    """Load the best encoder that should encode every row in this share of the budget.

    It runs first, so that the n-gram search knows whether to leave it any time.
    """
    if any(candidate.family.reads_text for candidate in state.space.corners()):
        return  # the job names its own networks
    state.faster_encoders = frozen_encoders(state, encoding_share)
    state.encoder = next(state.faster_encoders, None)
    if not (state.encoder or state.job.budget or state.job.trials):
        state.budget.shorten_to(_sparse_seconds(state))


def search_sparse(state: SearchState) -> None:
    """Search the job's own space, which by default holds linear models on n-grams."""
    seconds, trials = state.budget.seconds_left, state.budget.trials_left
    if state.encoder:  # leave it at least half of the budget
        trials = trials and (trials + 1) // 2
        if not state.job.repeatable:
            seconds = min(seconds / 2, _sparse_seconds(state))
    halfway = time.monotonic() + seconds / 2
    state.workspace = with_cleaned_texts(state.workspace, state.workers, halfway)
    search = state.new_search("sparse", state.space, state.workspace, defaults.SPARSE_PORTFOLIO)
    _search_and_fit(state, search, seconds, trials)
    state.best_sparse = search.results[0].candidate


def search_with_encoder(
    state: SearchState, encoding_share: float, search_share: float, trials_kept: int = 0
) -> None:
    """Search for a linear model on the best n-grams and an encoder's vectors together.

    Each share is of the time that is left as that step starts. `trials_kept` are for later stages.
    """
    if not state.encoder or state.job.trials == 1:
        return
    budget, sparse = state.budget, state.workspace
    for encoder in chain([state.encoder], state.faster_encoders):
        state.encoder = encoder
        vectors = embed(
            spread_encoder(encoder, state.workers),
            sparse.batch.texts,
            deadline=budget.deadline(encoding_share),
            on_progress=lambda done, of: state.listener.on_status(f"Encoding {done:,}/{of:,}"),
        )
        if vectors is not None:
            break
    else:
        state.note(f"{encoder.name} cannot encode every row in time. Raise --budget to use it.")
        return
    state.vectors[encoder.name] = vectors
    space = defaults.encoder_space(state.job, state.split.train, state.best_sparse)
    workspace = sparse.with_encoder(encoder, vectors)
    search = state.new_search("encoder", space, workspace, defaults.ENCODER_PORTFOLIO)
    if can_boost(state.job, state.split.train):
        search_share *= 3  # the trees are fitted in this time too
    trials = None if budget.trials_left is None else max(budget.trials_left - trials_kept, 1)
    _search_and_fit(state, search, search_share * budget.seconds_left, trials)


def _sparse_seconds(state: SearchState) -> float:
    """The time past which a search of n-grams alone gains little."""
    characters = sum(map(len, state.workspace.batch.texts))
    return max(PRESET_SECONDS["fast"], characters / _SPARSE_CHARACTERS_A_SECOND)


def _search_and_fit(state: SearchState, search: Search, seconds: float, trials: int | None) -> None:
    """Run a search, and add its best model to the state, even after Ctrl-C."""
    state.listener.on_status("Searching")
    started, seconds = time.monotonic(), min(seconds, state.budget.seconds_left)
    boosts, models_before = can_boost(state.job, state.split.train), len(state.models)
    try:
        search.run(started + (1 - FINAL_SHARE - boosts * _TREES_SHARE) * seconds, trials)
        if not search.results:
            raise InputError(f"No candidate could be fitted: {search.records[0].error}.")
        _fit_best(state, search, started + (1 - FINAL_SHARE) * seconds if boosts else None)
    except KeyboardInterrupt:
        if search.results and len(state.models) == models_before:
            _fit_best(state, search, trees_deadline=None)
        raise


def _fit_best(state: SearchState, search: Search, trees_deadline: float | None) -> None:
    """Fit the best trial on every row, or with `all_variants` each variant's best."""
    state.listener.on_status("Fitting the best")
    workspace, job = search.workspace, state.job
    for variant in search.space.variants if job.all_variants else [search.results[0].variant]:
        results = [result for result in search.results if result.variant == variant]
        if not results:
            state.note(f"The variant {variant!r} could not be fitted.")
            continue
        linear = blend_linear(results if job.blend else results[:1], workspace)
        state.models.append(linear)
        if trees_deadline is not None and not results[0].network:
            soft_labels = state.split.train.soft_labels(job)
            if trees := fit_trees(results[0], workspace, soft_labels, trees_deadline):
                state.models.append(blend_two(trees, linear, workspace))
    workspace.clear_fold_cache()

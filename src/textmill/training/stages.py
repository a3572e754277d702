"""The stages that search for a linear model: on n-grams, then with an encoder's vectors too."""

import math
import time
from itertools import chain

from textmill.config.job import PRESET_SECONDS
from textmill.errors import InputError
from textmill.models.latency import seconds_for_all
from textmill.neural import hub
from textmill.neural.cache import embed
from textmill.neural.encoder import Encoder
from textmill.training import defaults
from textmill.training.blending import blend_linear, blend_two
from textmill.training.boosting import can_boost, fit_trees
from textmill.training.encoders import encoder_names, frozen_encoders, middle_encoder
from textmill.training.scarcity import can_search
from textmill.training.search import Search
from textmill.training.spreading import spread_encoder, with_cleaned_texts
from textmill.training.state import SearchState
from textmill.training.trial import cross_validate
from textmill.training.workers import FatalCallError

FINAL_SHARE = 0.05  # of a search's time, kept for blending and measuring
_TREES_SHARE = 0.3  # of a search's time, kept for the trees in a job with feature columns
_SPARSE_CHARACTERS_A_SECOND = 300_000


def plan_encoder(state: SearchState, encoding_share: float) -> None:
    """List the encoders that are fast enough to encode every row in this share of the budget.

    It runs first, so that the n-gram search knows whether to leave them any time.
    """
    if not any(candidate.family.reads_text for candidate in state.space.corners()):
        state.encoder_names = encoder_names(state, encoding_share)


def search_sparse(state: SearchState) -> None:
    """Search the job's own space, which by default holds linear models on n-grams."""
    if state.has_few_labels and not can_search(state.split):
        return
    seconds, trials = _search_seconds(state), state.budget.trials_left
    if state.encoder_names:  # leave the encoder at least half of the budget
        trials = trials and (trials + 1) // 2
        if not state.job.repeatable:
            seconds = min(seconds / 2, _sparse_seconds(state))
    halfway = time.monotonic() + seconds / 2
    state.workspace = with_cleaned_texts(state.workspace, state.workers, halfway)
    search = state.new_search("sparse", state.space, state.workspace, defaults.SPARSE_PORTFOLIO)
    _search_and_fit(state, search, "n-grams", seconds, trials)
    state.sparse_search, state.best_sparse = search, search.results[0].candidate


def load_encoder(state: SearchState) -> None:
    """Load the best encoder that is available.

    This follows the n-gram search, so that Ctrl-C during a download still leaves a model. If no
    encoder loads, the n-gram search gets the rest of any budget that the job asked for.
    """
    job, search = state.job, state.sparse_search
    state.faster_encoders = frozen_encoders(state)
    state.encoder = next(state.faster_encoders, None)
    if search and state.encoder_names and not state.encoder and (job.budget or job.trials):
        _search_and_fit(state, search, "n-grams", _search_seconds(state), job.trials)
        # Of two models with the same name, keep the newer.
        state.models = list({model.name: model for model in state.models}.values())
        state.best_sparse = search.results[0].candidate


def announce_test_time(state: SearchState) -> None:
    """Say how long the test file will take to score, since that is not taken from the budget."""
    if not state.job.test:
        return
    batch, few = state.split.held_out.batch, state.few_label_model
    models, encoder = ([few], None) if few else (state.models, state.encoder)
    seconds = sum(seconds_for_all(model.scorer.scores, batch) for model in models)
    if encoder:
        seconds += seconds_for_all(encoder.transform, batch)
    state.listener.on_note(
        f"Scoring the {len(batch):,} test rows will add about {math.ceil(seconds):,} s to the run"
        + (", less for each text that the n-grams answer alone." if encoder else ".")
    )


def encode_rows(state: SearchState, share: float) -> None:
    """Encode every row in this share of the time left, with a faster encoder if need be."""
    if not state.encoder or (state.job.trials == 1 and state.sparse_search):
        return
    for encoder in chain([state.encoder], state.faster_encoders):
        if not state.job.test:
            held_out = state.split.held_out.batch
            state.budget.scoring_seconds = seconds_for_all(encoder.transform, held_out)
        state.encoder = encoder
        if encode_labelled(state, encoder, share):
            return
    state.note(f"{encoder.name} cannot encode every row in time. Raise --budget to use it.")


def fit_middle_stage(state: SearchState, share: float) -> None:
    """Fit a model on a small encoder, to answer most of the texts that n-grams are unsure of.

    It only saves time, so it is left out if it would take more than this share of what is left.
    A few fixed settings are enough for it, since it passes its hard texts on.
    """
    large, sparse = state.encoder, state.sparse_search
    if not (large and sparse and large.name in state.vectors and large.name in hub.MIDDLE_ENCODERS):
        return
    portfolio, folds = defaults.ENCODER_PORTFOLIO[:3], range(len(state.workspace.folds))
    fitting_seconds = len(portfolio) * len(folds) * sparse.results[0].fold_seconds
    if fitting_seconds / state.workers.slots > share / 2 * state.budget.seconds_left:
        return
    small = middle_encoder(state, hub.MIDDLE_ENCODERS[large.name])
    if not (small and encode_labelled(state, small, share / 2)):
        return
    state.listener.on_status("Fitting the middle stage")
    space = defaults.encoder_space(state.job, state.split.train, state.best_sparse)
    workspace = state.workers.share(state.workspace.with_encoder(small, state.vectors[small.name]))
    candidates = [space.nearest(settings)[1] for settings in portfolio]
    running = [
        state.workers.submit(cross_validate, workspace, candidate, folds, None, False)
        for candidate in candidates
    ]
    try:
        results = sorted((each.result() for each in running), key=lambda result: -result.objective)
    except FatalCallError as error:
        state.note(f"Going on without the small encoder that makes the model faster. {error}")
        return
    state.middle_stage = blend_linear(results if state.job.blend else results[:1], workspace)
    workspace.clear_fold_cache()


def search_with_encoder(state: SearchState, search_share: float, trials_kept: int = 0) -> None:
    """Search for a linear model on the best n-grams and the encoder's vectors together.

    It takes this share of the time that is left. `trials_kept` are for later stages.
    """
    budget, encoder = state.budget, state.encoder
    if not (encoder and encoder.name in state.vectors and state.sparse_search):
        return
    space = defaults.encoder_space(state.job, state.split.train, state.best_sparse)
    workspace = state.workspace.with_encoder(encoder, state.vectors[encoder.name])
    search = state.new_search("encoder", space, workspace, defaults.ENCODER_PORTFOLIO)
    if can_boost(state.job, state.split.train):
        search_share *= 3  # the trees are fitted in this time too
    trials = None if budget.trials_left is None else max(budget.trials_left - trials_kept, 1)
    inputs = "n-grams and the encoder's vectors"
    _search_and_fit(state, search, inputs, search_share * budget.seconds_left, trials)


def encode_labelled(state: SearchState, encoder: Encoder, share: float) -> bool:
    """Add the rows' vectors to the state, unless that takes over this share of the time left."""

    def report(done: int, total: int) -> None:
        state.listener.on_status(f"Encoding {done:,} of {total:,} texts with {encoder.name}")

    texts, deadline = state.workspace.batch.texts, state.budget.deadline(share)
    spread = spread_encoder(encoder, state.workers)
    if (vectors := embed(spread, texts, deadline=deadline, on_progress=report)) is not None:
        state.vectors[encoder.name] = vectors
    return vectors is not None


def _search_seconds(state: SearchState) -> float:
    """The time that is left, less any that the names and the unlabelled rows will need."""
    return state.budget.seconds_left / (2 if state.has_few_labels else 1)


def _sparse_seconds(state: SearchState) -> float:
    """The time past which a search of n-grams alone gains little."""
    characters = sum(map(len, state.workspace.batch.texts))
    return max(PRESET_SECONDS["fast"], characters / _SPARSE_CHARACTERS_A_SECOND)


def _search_and_fit(
    state: SearchState, search: Search, inputs: str, seconds: float, trials: int | None
) -> None:
    """Run a search, and add its best model to the state, even after Ctrl-C."""
    state.listener.on_status(f"Searching {inputs}")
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

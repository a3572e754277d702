"""The stage that fine-tunes one or two encoders, and blends them with the best model so far."""

from dataclasses import replace

import numpy as np

from textmill.data.split import Fold
from textmill.errors import TextmillError
from textmill.training.blending import average, blend_two, is_clear_gain, log_losses
from textmill.training.encoders import encoder_to_fine_tune
from textmill.training.folds import network_fold
from textmill.training.records import ValidatedModel
from textmill.training.scarcity import can_fine_tune
from textmill.training.space import Space
from textmill.training.stages import FINAL_SHARE
from textmill.training.state import SearchState

_LEAST_SECONDS = 45
_LEAST_SECONDS_FOR_TWO = 180  # with less, too much would go on starting and validating them


def fine_tune(state: SearchState) -> None:
    """Spend the rest of the budget on fine-tuning. If that fails, the other models remain."""
    job, workspace = state.job, state.workspace
    if not state.encoder:
        return None
    if state.has_few_labels and not can_fine_tune(state.split):
        return state.note("There are too few labels to fine-tune on, so the encoders stay frozen.")
    if state.budget.seconds_left < _LEAST_SECONDS:
        return state.note("No time was left to fine-tune. Raise --budget.")
    best = state.models[int(np.argmin(log_losses(state.models, workspace)))]
    folds = [network_fold(state.split, fold) for fold in workspace.folds[:2]]
    # Two networks do better than one that trains twice as long. They hold different rows out, so
    # between them they learn from every row.
    may_train_two = (
        job.blend
        and not job.trials
        and not state.split.folding.by_time  # the second would know only older rows
        and state.budget.seconds_left > _LEAST_SECONDS_FOR_TWO
        and np.isin(folds[-1].validation, best.rows).all()
        and state.is_fast_enough(state.encoder.transform, times=3)
    )
    try:
        _add_networks(state, folds if may_train_two else folds[:1], best)
    except TextmillError as error:  # such as memory running out, or a model that cannot learn
        state.note(f"Going on with the models found so far; --force tries again. {error}")


def _add_networks(state: SearchState, folds: list[Fold], best: ValidatedModel) -> None:
    """Train a network on the first fold, and on the second if the first improves on `best`."""
    workspace = state.workspace

    def blended(network: ValidatedModel) -> ValidatedModel:
        blend = blend_two(network, best, workspace) if state.job.blend else network
        return blend if state.is_fast_enough(blend.scorer.scores) else network

    if not (first := _train(state, folds[0], share=1 / len(folds), is_second=False)):
        return
    state.models.append(blended(first))
    if len(folds) == 1 or not is_clear_gain(state.models[-1], best, workspace):
        return
    second = _train(state, folds[1], share=1, is_second=True)
    if second and is_clear_gain(blended(second), best, workspace):
        pair = replace(average([first, second], workspace), description="two fine-tuned encoders")
        pair = blend_two(pair, best, workspace)
        if state.is_fast_enough(pair.scorer.scores):
            state.models[-1] = pair


def _train(state: SearchState, fold: Fold, share: float, is_second: bool) -> ValidatedModel | None:
    """A network trained in this share of the remaining time, or None if no encoder will load."""
    if not (encoder := encoder_to_fine_tune(state, share, may_be_large=is_second)):
        return None
    state.listener.on_status(f"Fine-tuning {encoder}")
    workspace = replace(state.workspace, folds=[fold], seed=state.job.seed + is_second)
    space = Space.of({"fine-tuned": {"model": "fine_tuned", "encoder": encoder}})
    search = state.new_search("fine-tuned", space, workspace)
    search.run(state.budget.deadline(share * (1 - FINAL_SHARE)), trials=1)
    (result,) = search.results
    assert result.network
    return result.as_model(result.network, "a fine-tuned encoder")

"""The last step of a search: calibrate and measure each stage's model, and choose one."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from textmill import parts
from textmill.data.batch import Batch
from textmill.data.split import resampling_units
from textmill.evaluation.bootstrap import leads_clearly
from textmill.evaluation.goal import Judgement
from textmill.models.base import Scorer
from textmill.models.latency import slowest_path_ms
from textmill.models.model import Model
from textmill.models.staged import Staged
from textmill.neural.encoder import Encoder
from textmill.training.blending import common_rows, judge_together
from textmill.training.cascade import cascade
from textmill.training.folds import with_unseen_classes
from textmill.training.records import FittedModel, SearchResult, ValidatedModel
from textmill.training.scarcity import FEW_ROWS, FEWEST_VALIDATION_ROWS, known_by_name_only
from textmill.training.state import SearchState
from textmill.training.withholding import add_withholding

_LATENCY_LEEWAY = 1.1  # the winner then gains its familiarity, and must still meet the limit
_ROWS_TO_TRUST = 300  # with fewer validation rows, n-grams must clearly beat the few-label model


def choose_model(state: SearchState, interrupted: bool) -> SearchResult:
    """Put the n-gram model in front of each one that has an encoder, and choose among them all."""
    job, data, goal = state.job, state.split.train, state.workspace.goal
    state.listener.on_status("Choosing the model")
    models = [_in_stages(each, state) for each in state.models]
    judged = [_judged(each, state) for each in models]
    models = [each for each, _ in judged]
    common = common_rows(models)
    fitted, out_of_fold = [], []
    for each, tuned in judged:
        out_of_fold.append(tuned.predictions)
        model = Model(
            data.inputs, goal.classes, each.scorer, tuned.calibration, tuned.rule, job.label_type
        )
        if len(common) < len(each.rows):  # show all of them on the same rows
            tuned = goal.judge(each.scores_on(common), data.targets[common])
        latency, megabytes = _latency_and_size(model, state.examples)
        score = tuned.predictions.score(job.metric)
        fitted.append(FittedModel(each.name, model, score, latency, megabytes))
    index = _winner(state, [each.latency_ms for each in fitted])
    fitted[index], best = replace(fitted[index], chosen=True), models[index]
    model, predictions = fitted[index].model, out_of_fold[index]
    if not state.has_few_labels or len(best.rows) >= FEWEST_VALIDATION_ROWS:
        model, predictions = add_withholding(model, best, predictions, state)
    elif job.min_familiarity or job.overall_precision:
        state.note(
            f"This model withholds no answer. To learn when to, it needs at least "
            f"{FEWEST_VALIDATION_ROWS} labelled rows that were drawn at random."
        )
    latency, megabytes = _latency_and_size(model, state.examples)
    fitted[index] = replace(fitted[index], model=model, latency_ms=latency, megabytes=megabytes)
    pretrained = ", ".join(dict.fromkeys(_encoders_in(best.scorer)))
    return SearchResult(
        fitted,
        best.description,
        best.settings | ({"pretrained": pretrained} if pretrained else {}),
        state.trials,
        predictions,
        best.rows,
        state.notes,
        interrupted,
        state.unreachable,
    )


def _judged(model: ValidatedModel, state: SearchState) -> tuple[ValidatedModel, Judgement]:
    """The model's calibration and rule. If no row is held out, every sampled row gets an answer."""
    goal, targets = state.workspace.goal, state.workspace.targets
    if model is state.few_label_model:
        return model, goal.judge_logits(model.scores, targets[model.rows])
    tuned = goal.judge(model.scores, targets[model.rows])
    if len(state.split.held_out) and not state.has_few_labels:
        return model, tuned
    model = with_unseen_classes(model, state.split)
    return model, goal.apply(tuned.calibration, tuned.rule, model.scores, targets[model.rows])


def _winner(state: SearchState, latencies: list[float]) -> int:
    """The position of the model that validates best, of those that meet `max_latency_ms`.

    One that adds an encoder must gain more than noise would. If none is fast enough, the fastest
    is chosen, and the gate then refuses it.
    """
    limit = (state.job.max_latency_ms or math.inf) / _LATENCY_LEEWAY
    allowed = [each for each, ms in zip(state.models, latencies, strict=True) if ms <= limit]
    if not allowed:
        return int(np.argmin(latencies))
    best = _best(allowed, state)
    if any(each is state.few_label_model for each in allowed) and _keeps_few_label(best, state):
        if best is not state.few_label_model and not known_by_name_only(state.split.train):
            state.note(
                f"The {best.name} model scores no less, but on so few rows that could be luck. "
                "The few-shot model is kept, as it is usually the better one."
            )
        return [each is state.few_label_model for each in state.models].index(True)
    if state.job.min_familiarity:  # an encoder notices foreign texts, so it need gain nothing else
        rival = _best([each for each in allowed if _adds_encoder(each, state)] or allowed, state)
        best = best if _is_clearly_better(best, rival, state) else rival
    elif _adds_encoder(best, state) and (cheap := _without_encoder(allowed, state)):
        rival = _best(cheap, state)
        if not _is_clearly_better(best, rival, state):
            state.note(
                f"The {best.name} model gained no more than noise would, so the much faster "
                f"{rival.name} model is kept."
            )
            best = rival
    return [each is best for each in state.models].index(True)


def _keeps_few_label(best: ValidatedModel, state: SearchState) -> bool:
    """Whether to choose the few-label model, given the one that validates best.

    No other model can predict a class that has no row. And on few rows, a model that was tuned on
    them often leads by luck.
    """
    ours = state.few_label_model
    if ours is None or known_by_name_only(state.split.train):
        return ours is not None
    has_rival_encoder = best is not ours and _adds_encoder(best, state)
    if len(ours.rows) >= (FEW_ROWS if has_rival_encoder else _ROWS_TO_TRUST):
        return False
    return best is ours or not _is_clearly_better(best, ours, state, errors=2)


def _best(models: list[ValidatedModel], state: SearchState) -> ValidatedModel:
    """The model that scores best on their common rows. A tie goes to the earlier and smaller."""
    if len(models) == 1:
        return models[0]
    return models[
        int(np.argmax([each.objective for each in judge_together(models, state.workspace)]))
    ]


def _is_clearly_better(
    model: ValidatedModel, rival: ValidatedModel, state: SearchState, errors: float = 1
) -> bool:
    """Whether `model` scores better by more than this many standard errors of the difference."""
    judged = [each.predictions for each in judge_together([model, rival], state.workspace)]
    units = resampling_units(state.split.train, state.job)[common_rows([model, rival])]
    return leads_clearly(judged[0], judged[1], state.job.metric, units, errors)


def _in_stages(model: ValidatedModel, state: SearchState) -> ValidatedModel:
    """A cascade that ends in this model, with as many stages as `max_latency_ms` allows."""
    if model is state.few_label_model or not _adds_encoder(model, state):
        return model
    # N-grams can be sure of a foreign text in common words, so a model that rejects those has no
    # n-gram stage. Every text then has a vector for its familiarity.
    rejects = state.job.min_familiarity > 0
    first = [] if rejects else [_best(_without_encoder(state.models, state), state)]
    for middle in ([state.middle_stage], []) if state.middle_stage else ([],):
        staged = cascade([*first, *middle, model], state.workspace)
        if not isinstance(staged.scorer, Staged):
            break
        if state.is_fast_enough(staged.scorer.slowest_path().scores, times=_LATENCY_LEEWAY):
            return staged
    return model


def _adds_encoder(model: ValidatedModel, state: SearchState) -> bool:
    """Whether the preset added an encoder to the model. One that `search` names does not count."""
    return bool(state.encoder) and any(_encoders_in(model.scorer))


def _without_encoder(models: list[ValidatedModel], state: SearchState) -> list[ValidatedModel]:
    return [each for each in models if not _adds_encoder(each, state)]


def _latency_and_size(model: Model, batch: Batch) -> tuple[float, float]:
    """The milliseconds that one text takes, and the megabytes, of the model once it is saved."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        parts.save(model, folder)
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        return slowest_path_ms(parts.load(Model, folder), batch), megabytes


def _encoders_in(scorer: Scorer) -> list[str]:
    """The name and revision of each encoder in a scorer."""
    encoders = (part for part in parts.walk(scorer) if isinstance(part, Encoder))
    return [f"{each.name}@{each.revision}" for each in encoders]

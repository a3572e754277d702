"""The last step of a search: calibrate and measure each stage's model, and choose one."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from textmill import parts
from textmill.data.batch import Batch
from textmill.models.latency import slowest_path_ms
from textmill.models.model import Model
from textmill.neural.encoder import Encoder
from textmill.training.blending import common_rows
from textmill.training.records import FittedModel, SearchResult
from textmill.training.state import SearchState


def choose_model(state: SearchState, interrupted: bool) -> SearchResult:
    """Choose the model with the best validation score, of those that meet `max_latency_ms`.

    A tie goes to the earlier model, which is the smaller. If none is fast enough, the fastest is
    chosen, and the gate then refuses it.
    """
    job, data, goal = state.job, state.split.train, state.workspace.goal
    common = common_rows(state.models)
    fitted, out_of_fold, ranks = [], [], []
    for each in state.models:
        tuned = goal.judge(each.scores, data.targets[each.rows])
        out_of_fold.append(tuned.predictions)
        model = Model(
            data.inputs, goal.classes, each.scorer, tuned.calibration, tuned.rule, job.label_type
        )
        if len(common) < len(each.rows):  # compare all of them on the same rows
            tuned = goal.judge(each.scores_on(common), data.targets[common])
        latency, megabytes = _latency_and_size(model, data.batch)
        score = tuned.predictions.score(job.metric)
        fitted.append(FittedModel(each.name, model, score, latency, megabytes))
        too_slow = latency > (job.max_latency_ms or math.inf)
        ranks.append((latency if too_slow else 0, -tuned.objective))
    index = ranks.index(min(ranks))
    fitted[index], best = replace(fitted[index], chosen=True), state.models[index]
    # The chosen model is finished here.
    pretrained = ", ".join(dict.fromkeys(_encoders_in(best.scorer)))
    return SearchResult(
        fitted,
        best.description,
        best.settings | ({"pretrained": pretrained} if pretrained else {}),
        state.trials,
        out_of_fold[index],
        best.rows,
        state.notes,
        interrupted,
        state.unreachable,
    )


def _latency_and_size(model: Model, batch: Batch) -> tuple[float, float]:
    """The milliseconds that one text takes, and the megabytes, of the model once it is saved."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        parts.save(model, folder)
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
        return slowest_path_ms(parts.load(Model, folder), batch), megabytes


def _encoders_in(value: object) -> Iterator[str]:
    """The name and revision of each encoder in a part."""
    if isinstance(value, Encoder):
        yield f"{value.name}@{value.revision}"
    elif isinstance(value, list | parts.Part):
        for member in value if isinstance(value, list) else value.__getstate__().values():
            yield from _encoders_in(member)

"""Lines up the challenger's and a champion's answers, row by row.

Neither model has learned from a row that it answers here.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from textmill.arrays import Array, Floats, Indicators
from textmill.config.job import Job
from textmill.data.batch import Batch
from textmill.data.dataset import Dataset, text_keys
from textmill.data.labels import indicators
from textmill.data.split import resampling_units
from textmill.errors import InputError
from textmill.evaluation.metrics import Predictions
from textmill.promotion.answers import ScoredRows, row_keys
from textmill.promotion.models import Challenger, Champion

Mask = NDArray[np.bool_]
# The champion is run on at most this many of the challenger's training rows. They only show what
# kind of rows are new, and an encoder takes a second for each hundred.
_MOST_TRAINING_ROWS = 2_000


@dataclass(frozen=True)
class PairedAnswers:
    """Two models' predictions for the same rows, over the same classes."""

    version: int  # the champion's
    challenger: Predictions
    champion: Predictions
    units: Array  # equal for rows that are not independent: those of one group, or of one text
    known: Mask  # the champion's own data or test files had the row
    held_out: Mask  # the challenger's answer is from its final model, not from cross-validation
    learned: Mask  # the champion learned from it, so its answer is from cross-validation
    stored: Mask  # the row is in the label database alone, where it was drawn at random
    slices: pd.DataFrame  # the job's `slices` columns


def pair_answers(
    job: Job, challenger: Challenger, champion: Champion, renamed: dict[str, str]
) -> PairedAnswers | None:
    """The paired answers, or None if the champion cannot read the challenger's rows."""
    held_out, out_of_fold = challenger.sample
    stored_classes = champion.answers.classes if champion.answers else []
    theirs = champion.model.classes if champion.model else stored_classes
    theirs = [renamed.get(label, label) for label in theirs]
    classes = list(dict.fromkeys([*held_out.predictions.classes, *theirs]))
    # A champion with no stored answers is compared on held-out rows, if there are any. On the
    # others it has an advantage: the challenger's out-of-fold answers were learned from fewer rows.
    parts = [(held_out, len(held_out))]
    parts += [(out_of_fold, _MOST_TRAINING_ROWS)] if champion.answers or not len(held_out) else []

    columns, slices = [], []
    for part, most_predicted in parts:
        if (batch := champion_batch(champion, part.data, job)) is None:
            return None
        rows, known, probabilities, decisions, withheld = _champion_answers(
            champion, part, batch, len(theirs), most_predicted
        )
        ours, data = part.predictions[rows], part.data[rows]
        slices.append(data.table[job.slices])
        columns.append(
            (
                indicators(data.labels, classes),
                _spread(ours.probabilities, ours.classes, classes),
                _spread(ours.decisions, ours.classes, classes),
                _spread(probabilities, theirs, classes),
                _spread(decisions, theirs, classes),
                ~ours.answered,
                withheld,
                resampling_units(data, job),
                known,
                np.full(len(rows), part is held_out),
                np.isin(data.keys, champion.lineage.learned_keys),
                ~data.rows.in_file,
            )
        )
    joined = map(np.concatenate, zip(*columns, strict=True))
    targets, *answers, units, known, is_held_out, learned, is_stored = joined
    ours = replace(
        held_out.predictions,
        classes=classes,
        targets=targets,
        probabilities=answers[0],
        decisions=answers[1],
        counts_absent_classes=False,
        withheld=answers[4],
    )
    champions = replace(ours, probabilities=answers[2], decisions=answers[3], withheld=answers[5])
    return PairedAnswers(
        champion.version,
        ours,
        champions,
        units,
        known,
        is_held_out,
        learned,
        is_stored,
        pd.concat(slices),
    )


def champion_batch(champion: Champion, data: Dataset, job: Job) -> Batch | None:
    """The rows in the columns that the champion reads, or None if it cannot read them."""
    if (model := champion.model) is None:
        return data.batch
    if model.multilabel != data.multilabel:
        return None
    try:
        return model.inputs.with_formats_of(data.inputs).batch(data.table, job)
    except InputError:  # a column is gone; if the model reads only text, assume it was renamed
        return None if model.inputs.features else data.batch


def _champion_answers(
    champion: Champion, part: ScoredRows, batch: Batch, width: int, most_predicted: int
) -> tuple[Array, Mask, Floats, Indicators, Mask]:
    """The rows that the champion can answer, which of them it knew, and its answers.

    An answer is the stored one if there is one. Otherwise the champion is run on the row.
    """
    model, stored = champion.model, champion.answers
    # A row's key is a hash of its text, and the champion may read other text columns.
    same_text = model is None or model.inputs.text == part.data.inputs.text
    keys = part.data.keys if same_text else text_keys(batch.texts)
    probabilities, decisions = np.zeros((len(keys), width)), np.zeros((len(keys), width), bool)
    answered, withheld = np.zeros(len(keys), bool), np.zeros(len(keys), bool)
    usable = ~part.data.rows.mended  # a model disputed those labels, so they would flatter it
    if stored:
        places = pd.Index(stored.row_keys).get_indexer(pd.Index(row_keys(keys, part.data)))
        answered, usable = places >= 0, usable & ~np.isin(keys, stored.selected_keys)
        probabilities[answered] = stored.probabilities[places[answered]]
        decisions[answered] = stored.decisions[places[answered]]
        withheld[answered] = stored.withheld[places[answered]]
    known = answered | np.isin(keys, champion.lineage.keys)
    if model:
        unseen = usable & ~answered & ~np.isin(keys, champion.lineage.learned_keys)
        rows = np.flatnonzero(unseen)[:most_predicted]
        fresh = model.classify(batch[rows])
        probabilities[rows], decisions[rows] = fresh.probabilities, fresh.decisions
        withheld[rows], answered[rows] = fresh.withheld, True
    rows = np.flatnonzero(answered & usable)
    return rows, known[rows], probabilities[rows], decisions[rows], withheld[rows]


def _spread(values: Array, labels: list[str], classes: list[str]) -> Array:
    """`values`, whose columns are `labels`, with a column for each of `classes`."""
    column = {label: position for position, label in enumerate(classes)}
    spread = np.zeros((len(values), len(classes)), values.dtype)
    for label, each in zip(labels, values.T, strict=True):
        spread[:, column[label]] += each  # renaming may have merged two classes
    return spread if values.dtype == bool else np.minimum(spread, 1)

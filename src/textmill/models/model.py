"""The trained model, which predicts for the command line, Python, HTTP and MLflow alike."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from textmill.arrays import Array, Floats, Indicators, Matrix
from textmill.data.batch import Batch
from textmill.data.inputs import Data, Inputs
from textmill.features.base import Block
from textmill.models.base import Scorer
from textmill.models.calibration import Calibration
from textmill.models.decision import DecisionRule
from textmill.models.explanation import explain_row
from textmill.models.familiarity import DISTANCE, Familiarity
from textmill.models.pipeline import Pipeline
from textmill.models.staged import Staged
from textmill.models.withholding import Classification, Withholding
from textmill.parts import Part, walk

if TYPE_CHECKING:
    import pandas as pd

Answer: TypeAlias = dict[str, Any]  # one line of `predict --json`
LabelType: TypeAlias = Literal["str", "int", "bool"]
_CHUNK_ROWS = 20_000  # at a time, which bounds the memory that normalised texts take


@dataclass(frozen=True, eq=False)
class Model(Part, kind="model"):
    """A trained classifier. `predict`, `predict_proba` and `classes_` are as in scikit-learn."""

    inputs: Inputs
    classes: list[str]
    scorer: Scorer
    calibration: Calibration
    rule: DecisionRule
    label_type: LabelType = "str"  # what Python callers get back
    familiarity: Familiarity | None = None  # None in a model from textmill 0.3
    withholding: Withholding = field(default_factory=Withholding)

    @property
    def multilabel(self) -> bool:
        return self.rule.multilabel

    @property
    def classes_(self) -> Array:
        if self.label_type == "int":
            return np.array([int(label) for label in self.classes])
        if self.label_type == "bool":
            return np.array([label.casefold() == "true" for label in self.classes])
        return np.array(self.classes, dtype=object)

    def predict_proba(self, data: Data) -> Floats:
        """Rows x `classes_`, for a list of texts, a list of dicts or a DataFrame."""
        return self.probabilities(self.inputs.batch(data))

    def predict(self, data: Data) -> Array:
        """A label for each row. For a multi-label model, rows x `classes_` of 0 and 1.

        A withheld answer is None, or for a multi-label model a row of None. So a model that can
        withhold returns an array of objects.
        """
        return self.predict_as(data, self.classes_)

    def predict_as(self, data: Data, classes: Array) -> Array:
        """What `predict` returns, with these values in place of `classes_`."""

        def labels_for(decisions: Indicators) -> Array:
            return decisions.astype(int) if self.multilabel else classes[decisions.argmax(axis=1)]

        batch = self.inputs.batch(data)
        if not self.withholding:
            return labels_for(self.rule.decide(self.probabilities(batch)))
        result = self.classify(batch)
        labels = labels_for(result.decisions).astype(object)
        labels[result.withheld] = None
        return labels

    def predict_frame(self, data: Data, *, explain: bool = False) -> "pd.DataFrame":
        """The columns that `textmill predict --input` adds, with the index of `data`."""
        import pandas as pd

        columns = self.answer_columns(self.inputs.batch(data), nested=False, explain=explain)
        index = data.index if isinstance(data, pd.Series | pd.DataFrame) else None
        if self.label_type != "str" and not self.multilabel:
            typed = dict(zip(self.classes, self.classes_.tolist(), strict=True))
            nullable = "Int64" if self.label_type == "int" else "boolean"
            dtype = nullable if self.withholding else self.classes_.dtype
            columns["label"] = pd.Series([*map(typed.get, columns["label"])], index, dtype)
        return pd.DataFrame(columns, index)

    def answer_columns(self, batch: Batch, *, nested: bool, explain: bool) -> dict[str, Any]:
        """The answers as a table's columns: as in `predict --json` if `nested`, or else flat."""
        key = "labels" if self.multilabel else "label"
        result = self.classify(batch)
        answers = self.describe(batch, result, explain=explain)
        columns: dict[str, Any] = {key: [answer[key] for answer in answers]}
        if self.withholding:
            columns["withheld"] = [answer.get("withheld") for answer in answers]
        if nested:
            columns["scores"] = [answer["scores"] for answer in answers]
        else:
            if not self.multilabel:
                columns["confidence"] = result.probabilities[result.decisions].round(6)
            names = (f"score_{label}" for label in self.classes)
            columns |= dict(zip(names, result.probabilities.round(6).T, strict=True))
        if result.familiarity is not None:
            columns["familiarity"] = result.familiarity
        if explain:
            columns["explanation"] = [answer["explanation"] for answer in answers]
        return columns

    def classify(self, batch: Batch) -> Classification:
        """Each row's probabilities, decision and familiarity, and whether it is withheld."""
        familiarity: Floats | None
        if self.familiarity is None or not len(batch):
            probabilities = self.probabilities(batch)
            familiarity = None if self.familiarity is None else np.empty(0)
        elif len(batch) <= _CHUNK_ROWS:
            probabilities, familiarity = self._with_familiarity(batch, self.familiarity)
        else:
            chunks = (batch[at : at + _CHUNK_ROWS] for at in range(0, len(batch), _CHUNK_ROWS))
            results = [self._with_familiarity(chunk, self.familiarity) for chunk in chunks]
            probabilities, familiarity = map(np.concatenate, zip(*results, strict=True))
        decisions = self.rule.decide(probabilities)
        return self.withholding.apply(probabilities, decisions, familiarity, self.multilabel)

    def _with_familiarity(self, batch: Batch, familiarity: Familiarity) -> tuple[Floats, Floats]:
        """The rows' probabilities and familiarity. Texts are normalised and encoded only once."""
        clusters, encoder = familiarity.clusters, self.first_encoder

        def measure(block: Block, vectors: Matrix) -> Floats | None:
            return clusters.distances(vectors) if clusters and block is encoder else None

        _ = batch.characters  # cache it now, so that the scorer's slices of the batch reuse it
        scores, found = self.scorer.measured(batch, measure)
        probabilities = self.calibration.probabilities(scores)
        signals = familiarity.words.signals(batch, probabilities, self.multilabel)
        if encoder and clusters:
            signals[:, DISTANCE] = found.get(encoder, np.nan)
        return probabilities, familiarity.of(signals)

    def is_hard(self, batch: Batch) -> Array:
        """For each row, whether a model in stages needs an encoder to answer it."""
        if not isinstance(self.scorer, Staged):
            return np.zeros(len(batch), bool)
        if self.withholding.min_familiarity:  # then the first stage has an encoder too
            return np.ones(len(batch), bool)
        return self.scorer.is_hard(batch)

    @cached_property
    def first_encoder(self) -> Block | None:
        """The first frozen encoder that a text can reach, which is the cheapest."""
        pipelines = (part for part in walk(self.scorer) if isinstance(part, Pipeline))
        blocks = (block for pipeline in pipelines for block in pipeline.blocks)
        return next((block for block in blocks if block.kind == "encoder"), None)

    def probabilities(self, batch: Batch) -> Floats:
        if not len(batch):
            return np.empty((0, len(self.classes)))
        return self.calibration.probabilities(self.scorer.scores(batch))

    def logits(self, batch: Batch) -> Floats:
        """The calibrated scores before the softmax or sigmoid, which do not saturate."""
        return self.calibration.logits(self.scorer.scores(batch))

    def answers(self, batch: Batch, **options: Any) -> list[Answer]:
        """Score the rows and `describe` them, with the same options."""
        return self.describe(batch, self.classify(batch), **options)

    def describe(
        self,
        batch: Batch,
        result: Classification,
        *,
        top_k: int | None = None,
        min_confidence: float = 0.0,
        explain: bool | str = False,
    ) -> list[Answer]:
        """The answers for rows that are already scored.

        `min_confidence` is a caller's own limit, on top of the model's: a label whose probability
        is under it is left out. `explain` may name the class to explain.
        """
        classes, probabilities, decisions = self.classes, result.probabilities, result.decisions
        leading = (probabilities + decisions).argmax(axis=1).tolist()
        given = (decisions & (probabilities >= min_confidence)).tolist()
        unfamiliar, unsure = result.unfamiliar.tolist(), result.unsure.tolist()
        familiarity = None if result.familiarity is None else result.familiarity.tolist()
        answers = []
        for row, values in enumerate(probabilities.tolist()):
            answer: Answer = {}
            if unfamiliar[row] or unsure[row] or not (self.multilabel or given[row][leading[row]]):
                answer["labels" if self.multilabel else "label"] = None
                answer["withheld"] = "unfamiliar" if unfamiliar[row] else "unsure"
            elif self.multilabel:
                answer["labels"] = [c for c, on in zip(classes, given[row], strict=True) if on]
            else:
                answer["label"] = classes[leading[row]]
            if top_k is None:
                answer["scores"] = dict(zip(classes, values, strict=True))
            else:  # the chosen labels come first, so that they are never the ones cut off
                best = np.argsort(-(probabilities[row] + decisions[row]), kind="stable")[:top_k]
                answer["scores"] = {classes[label]: values[label] for label in best.tolist()}
            if familiarity is not None:
                answer["familiarity"] = familiarity[row]
            if explain:
                label = classes.index(explain) if isinstance(explain, str) else leading[row]
                answer["explanation"] = explain_row(self, batch[row : row + 1], label)
            answers.append(answer)
        return answers

"""The search as a scikit-learn estimator, with no store, no Prefect and no held-out rows."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from textmill.arrays import Array, Floats, Indicators
from textmill.config.job import Job, Metric, Preset
from textmill.config.limits import MAX_CLASSES
from textmill.config.loading import load_job
from textmill.data.cells import as_text
from textmill.data.dataset import Dataset
from textmill.data.reading import as_text_frame
from textmill.data.roles import assign_roles
from textmill.data.split import split
from textmill.errors import InputError
from textmill.exporting.writing import write_export
from textmill.store.version import Version
from textmill.system.environment import temporary_home
from textmill.training.presets import run_search

_LABEL = "textmill:label"  # the column that `y` stands for


class InvalidInputError(InputError, ValueError):
    """An `InputError` that is also what scikit-learn's estimators raise."""


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A text classifier that tunes itself. Each parameter is the key of a job with that name.

    `X` is a list or Series of texts, a list of dicts, or a DataFrame. `y` has a label for each
    row or, for a multi-label model, a row of 0 and 1 or a set of labels.

    After `fit`, `model_` is what `textmill.load` would return, `validation_score_` is its `metric`
    in cross-validation, and `notes_` has what `textmill train` would have printed as notes.
    """

    def __init__(
        self,
        preset: Preset = "fast",
        *,
        budget: float | None = None,
        trials: int | None = None,
        metric: Metric = "macro_f1",
        positive: object = None,
        seed: int = 0,
        text: str | list[str] | None = None,
        feature: str | list[str] | None = None,
        encoder: str | None = None,
        search: dict[str, Any] | None = None,
        blend: bool = True,
        min_precision: float | dict[Any, float] | None = None,
        min_recall: dict[Any, float] | None = None,
        reject_unfamiliar: float | None = None,
        max_latency_ms: float | None = None,
    ) -> None:
        self.preset = preset
        self.budget = budget
        self.trials = trials
        self.metric = metric
        self.positive = positive
        self.seed = seed
        self.text = text
        self.feature = feature
        self.encoder = encoder
        self.search = search
        self.blend = blend
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.reject_unfamiliar = reject_unfamiliar
        self.max_latency_ms = max_latency_ms

    def fit(self, X: Any, y: Any) -> Self:
        """Choose a model by cross-validation, and train it on every row."""
        with _as_value_error(), temporary_home():
            classes, targets, multilabel = _read_labels(y)
            settings = {key: v for key, v in self.get_params().items() if v is not None}
            label_type = {"i": "int", "u": "int", "b": "bool"}.get(classes.dtype.kind, "str")
            job = load_job("model", settings | {"label": _LABEL, "label_type": label_type})
            data = _dataset(_as_frame(X), [*map(as_text, classes)], targets, multilabel, job)
            no_rows = data[np.arange(0)]
            result = run_search(job, split(data, no_rows, job))
        if result.interrupted:  # or Ctrl-C would stop only one fit of a grid search
            raise KeyboardInterrupt
        if result.unreachable:
            warnings.warn(" ".join(result.notes), stacklevel=2)
        self.classes_, self.model_ = classes, result.chosen.model
        self.validation_score_, self.notes_ = result.chosen.validation_score, result.notes
        return self

    def predict(self, X: Any) -> Array:
        """A label for each row, or rows x `classes_` of 0 and 1. A withheld answer is None."""
        check_is_fitted(self)
        with _as_value_error():
            return self.model_.predict_as(_as_rows(X), self.classes_)

    def predict_proba(self, X: Any) -> Floats:
        """Rows x `classes_` of calibrated probabilities."""
        check_is_fitted(self)
        with _as_value_error():
            return self.model_.predict_proba(_as_rows(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose answer is wholly right. A withheld answer is not."""
        answers = self.predict(X)
        with _as_value_error():
            _check_lengths(len(answers), np.shape(y)[0] if sparse.issparse(y) else len(y))
        if not self.model_.multilabel:
            right = answers.astype(object) == column_or_1d(np.asarray(y, object))
        elif _is_label_sets(y):
            given = (None if None in row else {*self.classes_[row == 1]} for row in answers)
            right = np.array([ours == {*theirs} for ours, theirs in zip(given, y, strict=True)])
        else:
            right = (answers == _as_array(y)).all(axis=1)
        return float(np.average(right, weights=sample_weight))

    def export(self, folder: str | os.PathLike[str], name: str = "model") -> Path:
        """Write the fitted model as `textmill export` does, and return the folder."""
        check_is_fitted(self)
        name, folder = load_job("model", {"name": name}).name, Path(folder).expanduser()
        write_export(folder, self.model_, Version(name, 1, "", [], datetime.now(UTC), {}, ""), {})
        return folder

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.dict = True
        tags.classifier_tags.multi_label = True
        tags.non_deterministic = self.trials is None or self.budget is not None
        return tags


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InvalidInputError(str(error)) from None


def _as_rows(X: Any) -> Any:
    """`X` in a form that a model reads. A 2-D array becomes a table whose columns are numbered."""
    if sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        raise InputError("Classifier reads texts, not numbers. Leave out the vectoriser before it.")
    if isinstance(X, str | bytes | Mapping):
        raise InputError("Give a list of texts or of rows, even for one: [text].")
    rows = X if hasattr(X, "columns") else list(X)
    is_2d = isinstance(rows, list) and rows and isinstance(rows[0], list | tuple | np.ndarray)
    return pd.DataFrame(rows, dtype=object) if is_2d else rows


def _as_frame(X: Any) -> pd.DataFrame:
    rows = _as_rows(X)
    if not isinstance(rows, list):
        return pd.DataFrame(rows)
    are_dicts = rows and all(isinstance(row, Mapping) for row in rows)
    return pd.DataFrame(rows if are_dicts else {"text": rows}, dtype=object)


def _as_array(y: Any) -> Array:
    """`y` as an array of the narrowest type, so that a Series of Python integers is integers."""
    array = y.toarray() if sparse.issparse(y) else np.asarray(y, object)
    if (missing := np.flatnonzero(pd.isna(array).reshape(len(array), -1).any(axis=1))).size:
        raise InputError(f"Every row needs a label, and y[{missing[0]}] is missing.")
    is_text = all(isinstance(label, str) for label in array.flat)
    if not is_text and any(isinstance(label, str) for label in array.flat):
        raise InputError("y mixes strings with labels of another type. Give them all one type.")
    return array if is_text else np.array(array.tolist())


def _is_label_sets(y: Any) -> bool:
    """Whether `y` lists each row's labels. Rows of one length that hold only 0 and 1 are flags."""
    if getattr(y, "ndim", 1) != 1:
        return False
    if not all(isinstance(row, set | frozenset | list | tuple | np.ndarray) for row in y):
        return False
    are_flags = all(not isinstance(row, set | frozenset) and {*row} <= {0, 1} for row in y)
    return not are_flags or len({len(row) for row in y}) > 1


def _read_labels(y: Any) -> tuple[Array, Indicators, bool]:
    """The classes, a rows x classes matrix that marks each row's, and whether it is multi-label."""
    if y is None or not (sparse.issparse(y) or len(y)):
        raise InputError("Classifier needs labels to learn from, and y is empty.")
    if _is_label_sets(y):
        binariser = MultiLabelBinarizer()
        targets = binariser.fit_transform(y).astype(bool)
        return _checked(binariser.classes_), targets, True
    labels = _as_array(y)
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not np.isin(labels, (0, 1)).all():
            raise InputError("A y with several columns must hold only 0 and 1.")
        classes = np.asarray(getattr(y, "columns", range(labels.shape[1])))
        return _checked(classes), labels.astype(bool), True
    check_classification_targets(labels := labels.ravel())
    classes, codes = np.unique(labels, return_inverse=True)
    return _checked(classes), codes[:, None] == np.arange(len(classes)), False


def _checked(classes: Array) -> Array:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f"y must have from 2 to {MAX_CLASSES:,} classes, not {len(classes):,}.")
    if len({*map(as_text, classes)}) < len(classes):
        raise InputError("Two columns of y have the same name.")
    return classes


def _check_lengths(rows: int, labels: int) -> None:
    if rows != labels:
        raise InputError(f"X has {rows:,} rows, and y has {labels:,}.")


def _dataset(
    frame: pd.DataFrame, classes: list[str], targets: Indicators, multilabel: bool, job: Job
) -> Dataset:
    """Every row with its labels as given: none is set aside, and no class is respelled."""
    _check_lengths(len(frame), len(targets))
    table = as_text_frame(frame)
    columns = list(table.columns)
    if len(columns) == 1 and not job.text:
        job = job.model_copy(update={"text": columns})
    inputs, labelling = assign_roles(table.assign(**{_LABEL: ""}), job)
    if not job.text and (unused := [name for name in columns if name not in inputs.names]):
        warnings.warn(
            f"Classifier reads the text from {inputs.text}, and leaves out the columns {unused}. "
            "Name the columns with `text` and `feature`.",
            stacklevel=3,
        )
    names = np.array(classes, object)
    labels = [tuple(sorted(names[row])) for row in targets]
    data = Dataset.of(table, inputs, labelling, labels, multilabel, job)
    return replace(data, classes=classes)  # in the order of `classes_`

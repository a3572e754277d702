"""Drift: whether new rows differ from those that a model was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from textmill import parts
from textmill.arrays import Array
from textmill.config.limits import MAX_LINE_CHARACTERS
from textmill.config.reading import ReadOptions
from textmill.data.batch import Batch
from textmill.data.dataset import text_keys
from textmill.data.lineage import read_lineage
from textmill.data.sources import locate
from textmill.errors import InputError
from textmill.models.batch_scoring import FileScorer
from textmill.models.model import Model
from textmill.monitoring import drift_signals as signals
from textmill.monitoring.drift_baseline import SAMPLE_ROWS, Baseline, count_words, truncated
from textmill.store.registry import Registry

MIN_ROWS = 50
LOG_ROWS = 10_000  # only a log's newest rows are checked, or old ones would hide a recent change


@dataclass(frozen=True)
class DriftResult:
    """The outcome of a drift check. With too few new rows, the three signals are None."""

    name: str
    version: int
    rows: int  # in the file
    known_rows: int  # rows that are left out because the version's data had the same text
    compared_rows: int
    drifted: bool
    reason: str
    domain_classifier: signals.DomainClassifier | None = None
    unknown_words: signals.UnknownWords | None = None
    predicted_classes: signals.PredictedClasses | None = None
    rose: list[signals.ShareChange] = field(default_factory=list)
    fell: list[signals.ShareChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what the reader decided about the file


@dataclass(frozen=True)
class Sample:
    """A sample of a file's distinct texts that were not in a version's data."""

    batch: Batch
    rows: int
    known_rows: int


def measure_drift(
    registry: Registry, reference: str, source: str, options: ReadOptions
) -> DriftResult:
    """Compare a file's rows with a version's training data. The file needs no labels."""
    version = registry.resolve(reference)
    folder = registry.folder(version)
    if not (folder / Baseline.kind).is_dir():
        raise InputError(
            f"{version} has no record of its training texts to compare with. "
            "Name a version that `textmill train` made."
        )
    model, baseline = registry.load(version), parts.load(Baseline, folder / Baseline.kind)
    files = locate(source)
    logged_at = f"{model.inputs.log_prefix}time"
    is_log = all(_is_prediction_log(file, logged_at) for file in files)
    scorer = FileScorer(model, ReadOptions() if is_log else options)  # a log is always UTF-8
    notes: list[str] = []
    chunks: Iterable[pd.DataFrame] = scorer.chunks(source, notes.append)
    if is_log:
        is_empty = not any(Path(file).stat().st_size for file in files)
        chunks = [] if is_empty else [_newest(chunks, logged_at)]
    sample = draw_sample(scorer, chunks, read_lineage(folder).keys)
    return replace(compare(version.name, version.number, model, baseline, sample), notes=notes)


def draw_sample(scorer: FileScorer, chunks: Iterable[pd.DataFrame], known_keys: Array) -> Sample:
    """The new texts with the lowest hashes: a random sample that ignores order and repeats."""
    known = pd.Index(np.unique(known_keys))
    kept, kept_keys = pd.DataFrame(), np.empty(0, np.uint64)
    rows = known_rows = 0
    for chunk in chunks:
        keys = text_keys(scorer.batch(chunk).texts)
        is_new = known.get_indexer(pd.Index(keys)) < 0
        rows, known_rows = rows + len(chunk), known_rows + int((~is_new).sum())
        kept_keys, lowest = np.unique(np.concatenate([kept_keys, keys[is_new]]), return_index=True)
        kept = pd.concat([kept, chunk[is_new]]).iloc[lowest[:SAMPLE_ROWS]]
        kept_keys = kept_keys[:SAMPLE_ROWS]
    return Sample(scorer.batch(kept) if len(kept) else Batch([]), rows, known_rows)


def compare(
    name: str, version: int, model: Model, baseline: Baseline, sample: Sample
) -> DriftResult:
    """Run the three tests on a sample, and explain the outcome."""
    counts = (name, version, sample.rows, sample.known_rows, len(sample.batch))
    if 0 < sample.rows == sample.known_rows:
        return DriftResult(*counts, False, "No drift: every row is in this version's own data.")
    if problem := _too_few(baseline, sample):
        return DriftResult(*counts, False, f"Cannot tell: {problem}.{_left_out(sample)}")
    texts = truncated(sample.batch.texts)
    words = count_words(texts)
    decisions = model.rule.decide(model.probabilities(sample.batch))
    measured = (
        signals.domain_classifier(baseline, words),
        signals.unknown_words(baseline, words),
        signals.predicted_classes(baseline, model.classes, decisions),
    )
    if alarms := [signal for signal in measured if signal.alarm]:
        reason = f"Drift in {len(texts):,} new texts: {'; '.join(map(str, alarms))}."
    else:
        reason = (
            f"No drift in {len(texts):,} new texts, as no change is both large and significant: "
            f"{'; '.join(map(str, measured))}."
        )
    rose, fell = signals.changed_terms(baseline, texts, words)
    return DriftResult(*counts, bool(alarms), reason + _left_out(sample), *measured, rose, fell)


def _too_few(baseline: Baseline, sample: Sample) -> str | None:
    """Why there are too few texts to compare, or None if there are enough."""
    if baseline.rows < MIN_ROWS:
        return (
            f"the check needs {MIN_ROWS} distinct training texts, "
            f"and this version learned from {baseline.rows}"
        )
    if len(sample.batch) < MIN_ROWS:
        return (
            f"the check needs {MIN_ROWS} distinct new texts, "
            f"and the file's {sample.rows:,} rows hold {len(sample.batch)}"
        )
    return None


def _left_out(sample: Sample) -> str:
    if not sample.known_rows:
        return ""
    return (
        f" {sample.known_rows:,} of the {sample.rows:,} rows were left out, "
        "because they are in this version's own data."
    )


def _is_prediction_log(file: str | Path, logged_at: str) -> bool:
    """Whether `serve` wrote this file. An empty file counts: a log is empty until a request."""
    if not isinstance(file, Path) or not file.is_file():  # a pipe can be read only once
        return False
    with file.open("rb") as stream:
        first = stream.readline(MAX_LINE_CHARACTERS)
    return not first or (first.startswith(b"{") and f'"{logged_at}":'.encode() in first)


def _newest(chunks: Iterable[pd.DataFrame], logged_at: str) -> pd.DataFrame:
    """The last `LOG_ROWS` rows of a prediction log, by time."""
    kept = pd.DataFrame()
    for chunk in chunks:
        kept = pd.concat([kept, chunk]).sort_values(logged_at, kind="stable").tail(LOG_ROWS)
    return kept

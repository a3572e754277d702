"""The default search spaces, and the portfolios of settings that are tried first.

They depend only on the data's size, and were chosen by cross-validation on training files.
"""

from typing import Any

from textmill.config.job import Job
from textmill.data.dataset import Dataset
from textmill.features.catalogue import Features
from textmill.features.ngrams import TITLE_CHARACTERS
from textmill.training.candidate import Candidate
from textmill.training.space import Space, check_keys

_MOST_WEIGHTS = 30_000_000  # terms x classes, over both n-gram blocks
_MOST_TERMS = 1_000_000
# Character n-grams take about 65 bytes and 0.5 microseconds for each character of the data.
_CHARACTER_GRAMS_UP_TO = 40_000_000
_CHARACTER_GRAMS_A_SECOND = 600_000
_NGRAM_WEIGHTS = ("word_weight", "title_weight")

# These differ widely, so that they blend well and give the sampler a broad start.
SPARSE_PORTFOLIO: list[dict[str, Any]] = [
    {"model": "svm", "C": 0.2, "nb_weight": 0.4, "word_weight": 0.8, "class_weight": "balanced"},
    {"model": "svm", "C": 0.5, "nb_weight": 0.0, "word_weight": 0.5},
    {"model": "logistic", "C": 2.0, "nb_weight": 0.7, "selected_weight": 0.2},
    {"model": "svm", "C": 0.2, "nb_weight": 0.4, "word_weight": 0.4, "class_weight": "balanced"},
    {"model": "svm", "C": 0.1, "nb_weight": 0.5, "k": 50_000},
    {"model": "multinomial_nb", "alpha": 0.02},
    {"model": "svm", "C": 0.4, "nb_weight": 0.0, "k": 10_000, "class_weight": "balanced"},
]
ENCODER_PORTFOLIO: list[dict[str, Any]] = [
    {"model": "svm", "C": 0.08, "nb_weight": 0.4, "encoder_weight": 2, "class_weight": "balanced"},
    {"model": "svm", "C": 0.3, "nb_weight": 0, "encoder_weight": 2, "class_weight": "balanced"},
    {"model": "logistic", "C": 1.5, "nb_weight": 0.4, "encoder_weight": 3, "selected_weight": 0.2},
    {"model": "svm", "C": 0.1, "nb_weight": 0.6, "encoder_weight": 1.2},
]


def sparse_space(job: Job, data: Dataset) -> Space:
    """The space of the job's variants or, if it has none, of one variant called "sparse"."""
    variants = job.variants or {"sparse": {}}
    for settings in (job.search, *variants.values()):
        check_keys(settings)
    common = _defaults(job, data) | job.search
    return Space.of({name: common | settings for name, settings in variants.items()})


def encoder_space(job: Job, data: Dataset, sparse: Candidate) -> Space:
    """The space that keeps the best `sparse` candidate's features and adds the encoder's."""
    best = sparse.model_dump(mode="json", include={*Features.model_fields, *_NGRAM_WEIGHTS})
    weight = {"encoder_weight": {"low": 0.5, "high": 6.0, "log": True}}
    fixed = {"encoded": True, "model": ["svm", "logistic"], "pca": None, "standardise": False}
    return Space.of({"encoder": _defaults(job, data) | weight | job.search | best | fixed})


def has_titles(data: Dataset) -> bool:
    """Whether there are several text columns, and the first is short beside the rest."""
    first, *rest = (data.table[name].str.len().mean() for name in data.inputs.text)
    return bool(0 < first < min(sum(rest), TITLE_CHARACTERS))


def _defaults(job: Job, data: Dataset) -> dict[str, Any]:
    characters = sum(map(len, data.batch.texts))
    affordable = characters <= min(_CHARACTER_GRAMS_UP_TO, _CHARACTER_GRAMS_A_SECOND * job.seconds)
    most_terms = min(_MOST_TERMS, _MOST_WEIGHTS // len(data.classes) // 2)
    settings = {
        "words": ["1-2", "1"],
        "chars": ["2-5", None] if affordable else None,
        "weighting": ["sublinear", "tfidf", "counts"],
        "min_df": 1 if characters < 2_000_000 else 2,
        "max_terms": most_terms,
        # About as many distinct terms as the texts can hold, so the top of the range keeps all.
        "k": {"low": 100, "high": max(min(2 * most_terms, 3 * characters), 100), "log": True},
        "nb_weight": {"low": 0.0, "high": 1.2},
        "class_weight": ["none", "balanced"],
        "model": ["svm", "logistic", "multinomial_nb"],
    }
    if affordable and not job.variants and "chars" not in job.search:
        # Where words take many forms, as in Arabic, character n-grams say more than whole words.
        settings["word_weight"] = {"low": 0.25, "high": 1.25, "log": True}
    if not job.variants and job.search.get("title", has_titles(data)):
        settings |= {"title": True, "title_weight": {"low": 0.2, "high": 1.2, "log": True}}
    if data.rows.selected.any():
        # Where labels are noisy, corrections are mostly the noise, and should count for less.
        settings["selected_weight"] = {"low": 0.05, "high": 1.0, "log": True}
    if data.inputs.features:
        settings |= {"length": True, "column_weight": {"low": 0.2, "high": 2.0, "log": True}}
    return settings

"""Explains an answer by how far its log-odds fall when each word or column is removed.

This needs only scores, so it works for every family. Words are shown as the user typed them.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import regex

from textmill.arrays import Floats
from textmill.data.batch import Batch
from textmill.data.columns import parse_column
from textmill.data.inputs import DEFAULT_OPTIONS
from textmill.models.staged import Staged

if TYPE_CHECKING:
    from textmill.models.model import Model

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_UNSPACED}]\s*|[^\s{_UNSPACED}]{{1,100}}\s*")
_PASSAGE_WORDS = 80  # the work grows with the square of this
_MOST_PASSAGES = 200
_MOST_REASONS = 10


def log_odds(model: "Model", batch: Batch, label: int) -> Floats:
    """The log-odds of one class against the rest, for each row."""
    logits = model.logits(batch)
    if model.multilabel:
        return logits[:, label]
    return np.asarray(logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, 1), axis=1))


def explain_row(model: "Model", row: Batch, label: int) -> list[dict[str, Any]]:
    """The strongest reasons for (positive weight) and against `label`, strongest first."""

    def as_batch(texts: list[str]) -> Batch:
        return Batch(texts, {name: v.repeat(len(texts)) for name, v in row.columns.items()})

    if isinstance(model.scorer, Staged):  # or removing a word could change the stage that answers
        model = replace(model, scorer=model.scorer.stage_for(row))
    words = _WORD.findall(row.texts[0])
    if len(words) > _PASSAGE_WORDS:  # explain a long text by the passage that scores highest
        stride = max(_PASSAGE_WORDS // 2, len(words) // _MOST_PASSAGES)
        passages = [words[at : at + _PASSAGE_WORDS] for at in range(0, len(words), stride)]
        strengths = log_odds(model, as_batch(["".join(each) for each in passages]), label)
        words = passages[int(strengths.argmax())]

    terms = list(dict.fromkeys(word.strip() for word in words))
    texts = [_without(term, words) for term in ["", *terms]]
    variants = as_batch(texts + texts[:1] * len(row.columns))
    for position, (name, kind) in enumerate(model.inputs.features.items(), len(texts)):
        variants.columns[name][position] = parse_column(name, [""], kind, DEFAULT_OPTIONS)[0]
    whole, *without = log_odds(model, variants, label).tolist()

    causes = [("term", term) for term in terms] + [("column", c) for c in model.inputs.features]
    falls = [round(whole - each, 4) for each in without]
    ranked = sorted(zip(causes, falls, strict=True), key=lambda pair: -abs(pair[1]))
    return [
        {key: name, "weight": fall, "label": model.classes[label]}
        for (key, name), fall in ranked[:_MOST_REASONS]
        if fall
    ]


def _without(term: str, words: list[str]) -> str:
    """The words less this term. Line breaks stay, since the first one ends a title."""
    return "".join(word if word.strip() != term else "\n" * word.count("\n") for word in words)

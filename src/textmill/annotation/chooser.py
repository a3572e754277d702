"""Learns from the labels so far, and chooses the next rows of a pool."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from textmill.annotation.classifier import blend_with_lda, class_texts, decisions, fit_logistic
from textmill.annotation.features import Features, FeatureTable
from textmill.annotation.known import Example, Snapshot
from textmill.annotation.pool import SAMPLE_EVERY, Pool, Reason, Task
from textmill.annotation.selection import herd, likely_examples, nearest_to_names, uncertainty
from textmill.arrays import Floats
from textmill.data.dataset import stable_hashes
from textmill.data.labels import LabelSet, indicators
from textmill.models.linear import Linear
from textmill.neural.encoder import Encoder

CHECK_FOLDS = 3
# These bound the time of one round, whatever the size of the pool and the number of classes.
_MOST_EXAMPLES = 10_000  # the newest labelled rows, which the model learns from
_MOST_COVERING = 3_000  # the newest labelled rows, whose neighbours are not picked
_MOST_CANDIDATES = 25_000  # rows to pick from, drawn at random in each round
_MOST_SCORES = 5_000_000  # candidates x classes
_PICKS_A_ROUND = 250
_SPARE_CHECKS = 10  # extra random rows, which the page hands out before the first picks are ready
_FEWEST_ENCODED = 1_000  # rows of the pool that must be encoded before vectors are used
_CHUNK_CHARACTERS = 10_000  # about half a second of encoding


class Chooser:
    """Picks rows to label, by n-grams and, once `encode` has made enough, by sentence vectors."""

    def __init__(self, pool: Pool, known: Snapshot) -> None:
        self._pool = pool
        self._encoder: Encoder | None = None
        examples = known.examples[-_MOST_EXAMPLES:]
        first = [*class_texts(known.classes), *(each.text for each in examples)]
        self._table = FeatureTable([*first, *pool.texts])
        self._first, self._rows = self._table.positions(first), self._table.positions(pool.texts)
        # A fair sample of the pool, which is encoded before any vector is used.
        self._sample = (pool.texts[pool.fixed :] or pool.texts)[:_FEWEST_ENCODED]

    @property
    def uses_vectors(self) -> bool:
        return self._encoder is not None

    def encode(self, encoder: Encoder) -> Iterator[float]:
        """Encode the texts a chunk at a time, and yield the share that is done after each."""
        rows = np.concatenate([self._first, self._rows[self._pool.fixed :]])
        enough = min(len(self._first) + _FEWEST_ENCODED, len(rows))
        chunks = np.cumsum([len(self._table.texts[row]) for row in rows]) // _CHUNK_CHARACTERS
        done = 0
        for chunk in np.split(rows, np.flatnonzero(np.diff(chunks)) + 1):
            self._table.encode(encoder, chunk)
            done += len(chunk)
            if done >= enough:
                self._encoder = encoder
            yield done / max(len(rows), 1)

    def choose(self, known: Snapshot, count: int, passed: Collection[str] = ()) -> list[Task]:
        """Up to `count` rows to label, the best first.

        `passed` has the keys of rows that were skipped or are on someone's page. Those are left
        out, and rows like them are avoided.
        """
        encoder, pool, known = self._encoder, self._pool, _without_checks(known)
        head = self._fit(known, known.examples[-_MOST_EXAMPLES:], encoder)
        waiting = [n for n in range(pool.fixed, len(pool.keys)) if pool.keys[n] not in known.done]
        aside = [n for n in waiting if pool.keys[n] in passed]
        free = np.setdiff1d(np.array(waiting, np.intp), aside)
        if encoder:
            free = free[self._table.is_encoded[self._rows[free]]]
        size = min(_MOST_CANDIDATES, _MOST_SCORES // max(len(known.classes), 1))
        random = np.random.default_rng(len(known.examples))

        tasks: list[Task] = []
        while len(tasks) < count and len(free):
            rows = np.sort(random.permutation(free)[:size])
            candidates = self._table.features(self._rows[rows], with_vectors=bool(encoder))
            scores = head.scores(candidates.blocks) if head else np.zeros((len(rows), 0))
            wanted = min(count - len(tasks), _PICKS_A_ROUND)
            seen = [each.text for each in known.examples[-_MOST_COVERING:]]
            seen += [pool.texts[n] for n in aside[-_MOST_COVERING:]]
            unseen = []
            if head and not tasks:
                unseen = self._unseen(known, candidates, scores, seen, encoder)[: (wanted + 1) // 2]
            covered = self._features([*seen, *(pool.texts[n] for n in rows[unseen])], encoder)
            weights = uncertainty(scores, known.multilabel)
            picks: dict[int, Reason] = dict.fromkeys(unseen, "unseen")
            for row in herd(candidates, weights, covered, wanted):
                picks.setdefault(row, "uncertain" if scores.shape[1] > 1 else "typical")
            for row, reason in islice(picks.items(), wanted):
                task = replace(pool.task(int(rows[row])), reason=reason)
                if head:
                    task = task.suggesting(list(known.classes), scores[row], known.multilabel)
                tasks.append(task)
                aside.append(rows[row])
            free = np.setdiff1d(free, aside)
        return tasks

    def check(self, known: Snapshot, fold: int) -> dict[str, bool]:
        """For the random rows of one fold, whether a model that did not learn them is right."""
        examples = known.examples[-_MOST_EXAMPLES:]
        in_fold = stable_hashes(each.text for each in examples) % CHECK_FOLDS == fold
        is_held = in_fold & np.array([each.is_check for each in examples], bool)
        held = [examples[n] for n in np.flatnonzero(is_held)]
        if not held:
            return {}
        rest = replace(known, examples=[examples[n] for n in np.flatnonzero(~is_held)])
        answers = self.predict(rest, [each.text for each in held])
        return {e.text: set(e.labels) == set(given) for e, given in zip(held, answers, strict=True)}

    def predict(self, known: Snapshot, texts: list[str]) -> list[LabelSet]:
        """The classes that a model which learned `known` gives these texts."""
        encoder, names = self._encoder, np.array(list(known.classes), object)
        if not (head := self._fit(known, known.examples, encoder)):
            return [()] * len(texts)
        scores = head.scores(self._features(texts, encoder).blocks)
        return [tuple(names[row]) for row in decisions(scores, known.multilabel)]

    def _unseen(
        self,
        known: Snapshot,
        candidates: Features,
        scores: Floats,
        seen: list[str],
        encoder: Encoder | None,
    ) -> list[int]:
        """For each class with no example, a row predicted to have it, or else near its name."""
        given = {name for each in known.examples for name in each.labels}
        missing = np.flatnonzero([name not in given for name in known.classes])
        rows, texts = likely_examples(scores, missing), class_texts(known.classes)
        unpredicted = np.setdiff1d(missing, scores[rows].argmax(axis=1))
        if names := [texts[n] for n in unpredicted if texts[n]]:
            features = self._features(names, encoder), self._features(seen, encoder)
            rows += nearest_to_names(candidates, *features)
        return rows

    def _fit(
        self, known: Snapshot, examples: list[Example], encoder: Encoder | None
    ) -> Linear | None:
        """The model, if there is anything to learn from. A class's name counts as an example."""
        classes, names = list(known.classes), class_texts(known.classes)
        named = [Example(text, (name,)) for text, name in zip(names, classes, strict=True) if text]
        if not (classes and examples + named):
            return None
        features = self._features([each.text for each in examples + named], encoder)
        targets = indicators([each.labels for each in examples + named], classes)
        head = fit_logistic(features, targets)
        if features.vectors is None or known.multilabel:
            return head
        vectors, named_vectors = np.split(features.vectors, [len(examples)])
        by_class = targets[len(examples) :].T @ named_vectors  # zeros for a class with no name
        pool = self._features(self._sample, encoder).dense()
        return blend_with_lda(head, vectors, targets[: len(examples)], by_class, pool)

    def _features(self, texts: list[str], encoder: Encoder | None) -> Features:
        rows = self._table.positions(texts)
        if encoder:
            self._table.encode(encoder, rows)
        return self._table.features(rows, with_vectors=bool(encoder))


def next_tasks(pool: Pool, chooser: Chooser, known: Snapshot, count: int, turn: int) -> list[Task]:
    """The next `count` rows, with random ones mixed in as on the page. `turn` rows came before."""
    fixed = [n for n in range(pool.fixed) if pool.keys[n] not in known.done]
    turns = [pool.is_fixed_turn(turn + n) for n in range(min(count, len(pool.keys)))]
    wanted = len(turns) - min(sum(turns), len(fixed))
    drawn, chosen = map(pool.task, fixed), iter(chooser.choose(known, wanted) if wanted else [])
    tasks: list[Task] = []
    for is_fixed in turns:
        first, second = (drawn, chosen) if is_fixed else (chosen, drawn)
        tasks += list(islice(first, 1)) or islice(second, 1)
    return tasks


def _without_checks(known: Snapshot) -> Snapshot:
    """The known labels without the random checks, so that those do not affect the picks.

    Picks avoid the neighbours of labelled rows. If they avoided those of the random checks, no
    training row would be near a check, and the accuracy on the checks would be too low. If there
    are far more checks than usual, the older ones are kept, or there could be little to learn from.
    """
    checks = [n for n, each in enumerate(known.examples) if each.is_check]
    usual = 2 * (len(known.examples) - len(checks)) // SAMPLE_EVERY + _SPARE_CHECKS
    hidden = set(checks[-usual:])
    return replace(known, examples=[e for n, e in enumerate(known.examples) if n not in hidden])

"""The peers. `peers.py` and `speed.py` run this in the peers' environment; it prints JSON.

    peer_systems.py score SYSTEM DATA SET BUDGET
    peer_systems.py trials FILE.json
    peer_systems.py predict FILE.json

Each library is imported where it is used, so that no peer's time includes another's import.
"""

import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sets import SETS
from timing import best_timing

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
TOKEN = re.compile(r"\w+|[^\w\s]")  # keeps punctuation and emoji, as textmill does
# textmill's names for the metrics, and those of scikit-learn and AutoGluon.
METRICS = {"macro_f1": "f1_macro", "macro_recall": "recall_macro"}
SEARCH_SHARE = 0.85  # of scikit-learn's budget; the rest is for its last trials and final fit
VALIDATION_SHARE = 0.15  # of the rows, for fastText's autotune

Folds = Sequence[tuple[Sequence[int], Sequence[int]]]


@dataclass(frozen=True)
class Task:
    train: pd.DataFrame
    test: pd.DataFrame
    metric: str
    budget: float
    scratch: Path

    def score(self, answers: Iterable[Any]) -> float:
        """`answers` are labels, or for ROC AUC the positive class's scores."""
        from sklearn import metrics

        measure = {
            "accuracy": metrics.accuracy_score,
            "f1_macro": partial(metrics.f1_score, average="macro"),
            "recall_macro": partial(metrics.recall_score, average="macro"),
            "roc_auc": metrics.roc_auc_score,
        }[self.metric]
        return float(measure(self.test["label"], list(answers)))


@dataclass(frozen=True)
class Scored:
    score: float
    trials: int | None


@dataclass(frozen=True)
class Candidate:
    """A scikit-learn Pipeline, under the names of textmill's search keys."""

    words: str = "1-2"
    chars: str | None = None
    weighting: str = "sublinear"
    min_df: float = 1
    k: int | None = None
    class_weight: str = "none"
    model: str = "svm"
    C: float = 0.2
    alpha: float = 1.0

    def pipeline(self) -> Any:
        from sklearn.feature_selection import SelectKBest, chi2
        from sklearn.pipeline import make_pipeline, make_union

        blocks = [self._vectoriser(self.words, token_pattern=TOKEN.pattern)]
        if self.chars:
            blocks.append(self._vectoriser(self.chars, analyzer="char_wb"))
        selection = [SelectKBest(chi2, k=self.k)] if self.k else []
        return make_pipeline(make_union(*blocks), *selection, self._classifier())

    def _vectoriser(self, sizes: str, **unit: str) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        return TfidfVectorizer(
            ngram_range=ngram_range(sizes),
            min_df=int(self.min_df),
            sublinear_tf=self.weighting == "sublinear",
            use_idf=self.weighting != "counts",
            norm=None if self.weighting == "counts" else "l2",
            **unit,
        )

    def _classifier(self) -> Any:
        from sklearn.linear_model import LogisticRegression
        from sklearn.multiclass import OneVsRestClassifier
        from sklearn.naive_bayes import MultinomialNB
        from sklearn.svm import LinearSVC

        weights = "balanced" if self.class_weight == "balanced" else None
        if self.model == "svm":
            return LinearSVC(C=self.C, class_weight=weights, random_state=0)
        if self.model == "logistic":  # on wide sparse data, liblinear is far quicker than lbfgs
            return OneVsRestClassifier(
                LogisticRegression(C=self.C, class_weight=weights, solver="liblinear", dual=True)
            )
        return MultinomialNB(alpha=self.alpha, fit_prior=not weights)


def ngram_range(sizes: str) -> tuple[int, int]:
    return int(sizes[0]), int(sizes[-1])


def open_study(scratch: Path) -> Any:
    """One study for a process on each core: scikit-learn's vectorisers hold the GIL."""
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    return optuna.create_study(
        storage=JournalStorage(JournalFileBackend(str(scratch / "study.log"))),
        study_name="pipeline",
        load_if_exists=True,
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=4),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
    )


def cross_validate(
    trial: Any, candidate: Candidate, rows: pd.DataFrame, folds: Folds, metric: str
) -> float:
    """The pruner may end a trial after its first fold."""
    from optuna import TrialPruned
    from sklearn.metrics import get_scorer

    texts, labels, scores = rows["text"].to_numpy(), rows["label"].to_numpy(), []
    for train, validation in folds:
        fitted = candidate.pipeline().fit(texts[train], labels[train])
        scores.append(get_scorer(metric)(fitted, texts[validation], labels[validation]))
        if len(scores) == 1:
            trial.report(scores[0], step=0)
            if trial.should_prune():
                raise TrialPruned
    return float(np.mean(scores))


def scikit_learn(task: Task) -> Scored:
    """TF-IDF of word n-grams, chi², then an SVM or naive Bayes, tuned by Optuna on 3 folds."""
    from joblib import Parallel, delayed
    from sklearn.metrics import get_scorer
    from sklearn.model_selection import StratifiedKFold

    deadline = time.time() + SEARCH_SHARE * task.budget
    texts, labels = task.train["text"], task.train["label"]
    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(texts, labels))

    def objective(trial: Any) -> float:
        trial.suggest_categorical("words", ["1-2", "1"])
        trial.suggest_categorical("weighting", ["sublinear", "tfidf"])
        trial.suggest_int("min_df", 1, 3)
        trial.suggest_int("k", 1_000, 1_000_000, log=True)
        trial.suggest_categorical("class_weight", ["none", "balanced"])
        if trial.suggest_categorical("model", ["svm", "multinomial_nb"]) == "svm":
            trial.suggest_float("C", 0.01, 10, log=True)
        else:
            trial.suggest_float("alpha", 0.001, 1, log=True)
        return cross_validate(trial, Candidate(**trial.params), task.train, folds, task.metric)

    def search() -> None:
        open_study(task.scratch).optimize(objective, timeout=max(deadline - time.time(), 1))

    study = open_study(task.scratch)
    for weights in ("none", "balanced"):  # what a practitioner would try first
        first = {"words": "1-2", "weighting": "sublinear", "min_df": 2, "k": 1_000_000}
        study.enqueue_trial(first | {"model": "svm", "C": 0.3, "class_weight": weights})
    Parallel(CORES)(delayed(search)() for _ in range(CORES))
    best = Candidate(**study.best_params).pipeline().fit(texts, labels)
    score = get_scorer(task.metric)(best, task.test["text"], task.test["label"])
    return Scored(float(score), len(study.trials))


def fasttext_file(path: Path, lines: Iterable[str], labels: Iterable[object]) -> str:
    rows = (f"__label__{label} {line}\n" for label, line in zip(labels, lines, strict=True))
    path.write_text("".join(rows), encoding="utf-8")
    return str(path)


def fasttext_autotune(task: Task) -> Scored:
    """It reads the text alone, and has none of our metrics but accuracy."""
    import fasttext

    def lines(rows: pd.DataFrame) -> list[str]:
        return [" ".join(TOKEN.findall(text.lower())) for text in rows["text"]]

    codes, classes = pd.factorize(task.train["label"], sort=True)
    rows = task.train.assign(label=codes).sample(frac=1, random_state=0)
    cut = int(VALIDATION_SHARE * len(rows))
    validation, train = rows[:cut], rows[cut:]
    model = fasttext.train_supervised(
        fasttext_file(task.scratch / "train", lines(train), train["label"]),
        autotuneValidationFile=fasttext_file(
            task.scratch / "validation", lines(validation), validation["label"]
        ),
        autotuneDuration=int(task.budget),
        thread=CORES,
        verbose=0,
    )
    scores = np.zeros((len(task.test), len(classes)))
    for row, (names, values) in enumerate(zip(*model.predict(lines(task.test), k=-1), strict=True)):
        scores[row, [int(name.removeprefix("__label__")) for name in names]] = values
    answers = scores[:, 1] if task.metric == "roc_auc" else classes[scores.argmax(axis=1)]
    return Scored(task.score(answers), None)


def autogluon(task: Task) -> Scored:
    """Its default preset, with every column that textmill is given."""
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(
        "label", eval_metric=task.metric, path=str(task.scratch / "models"), verbosity=0
    ).fit(
        task.train,
        time_limit=task.budget,
        excluded_model_types=["NN_TORCH", "FASTAI"],
        num_cpus=CORES,
    )
    rows = task.test.drop(columns="label")
    answers = (
        predictor.predict_proba(rows)[1] if task.metric == "roc_auc" else predictor.predict(rows)
    )
    return Scored(task.score(answers), len(predictor.model_names()))


PEERS = {"scikit-learn": scikit_learn, "fasttext": fasttext_autotune, "autogluon": autogluon}


def score(scratch: Path, system: str, data: str, name: str, budget: str) -> object:
    chosen = SETS[name]
    train, test = chosen.read(Path(data), "train"), chosen.read(Path(data), "test")
    metric = METRICS.get(chosen.metric, chosen.metric)
    return asdict(PEERS[system](Task(train, test, metric, float(budget), scratch)))


def trials(scratch: Path, file: str) -> object:
    """Put the given candidates through an Optuna study, on the given folds."""
    from joblib import Parallel, delayed

    given = json.loads(Path(file).read_text())
    rows, folds = pd.DataFrame(given["train"]), given["folds"]
    metric = METRICS.get(given["metric"], given["metric"])

    def run_trial(candidate: Candidate) -> None:
        open_study(scratch).optimize(
            lambda trial: cross_validate(trial, candidate, rows, folds, metric), n_trials=1
        )

    def warm_up() -> None:
        open_study(scratch)
        Candidate().pipeline()

    study, keys = open_study(scratch), Candidate.__dataclass_fields__.keys()
    candidates = [Candidate(**{k: each[k] for k in keys & each}) for each in given["candidates"]]
    with Parallel(CORES, batch_size=1) as parallel:
        parallel(delayed(warm_up)() for _ in range(CORES))  # starting the workers is not timed
        started = time.perf_counter()
        parallel(delayed(run_trial)(candidate) for candidate in candidates)
        seconds = time.perf_counter() - started
    states = [trial.state.name.lower() for trial in study.trials]
    return {"seconds": seconds, "states": states, "best": study.best_value}


def predict(scratch: Path, file: str) -> object:
    """Time raw text to labels, for each peer's model of the given n-grams."""
    import fasttext

    given = json.loads(Path(file).read_text())
    train, unseen, chars = given["train"], given["unseen"], given["chars"]

    def lines(texts: list[str]) -> list[str]:
        """The least that fastText needs. It is not charged for splitting punctuation off."""
        return [text.lower().replace("\n", " ") for text in texts]

    def fasttext_labels(dimensions: int) -> Callable[[], object]:
        minn, maxn = ngram_range(chars) if chars else (0, 0)
        model = fasttext.train_supervised(
            fasttext_file(scratch / "train", lines(train["text"]), train["label"]),
            wordNgrams=ngram_range(given["words"])[1],
            minn=minn,
            maxn=maxn,
            dim=dimensions,
            epoch=1,  # prediction takes as long however well it has learned
            thread=CORES,
            verbose=0,
        )
        return lambda: model.predict(lines(unseen))

    pipeline = Candidate(given["words"], chars).pipeline().fit(train["text"], train["label"])
    return {
        "scikit-learn": best_timing(lambda: pipeline.predict(unseen)),
        "fastText, 100 dimensions (its default)": best_timing(fasttext_labels(100)),
        "fastText, 10 dimensions": best_timing(fasttext_labels(10)),
    }


def main() -> None:
    commands: dict[str, Callable[..., object]] = {
        "score": score,
        "trials": trials,
        "predict": predict,
    }
    command, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        print(f"\n{json.dumps(commands[command](Path(scratch), *arguments))}")


if __name__ == "__main__":
    main()

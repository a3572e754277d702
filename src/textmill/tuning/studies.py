"""Optuna's storage: what lets a search start from the last one's best, or resume a killed one."""

import os
import time
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import optuna
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from textmill.environment import home

SETTINGS = "settings"  # a trial's user attribute
FINISHED = "finished"  # a study's
_HINTS = 3
_KEPT = 3


def open_study(
    name: str, kind: str, fingerprint: str, seed: int, *, learn_from_last: bool
) -> tuple[optuna.Study, list[dict[str, Any]]]:
    """A new study, and the settings of the last one's best trials.

    If the last one had the same data and job and was cut short, its trials are carried over.
    They are copied, so that no run ever writes to a study that another may still be using.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study_name = f"{kind}-{time.time_ns()}-{uuid.uuid4().hex[:6]}"
    url = os.environ.get("TEXTMILL_STUDY_URL")
    shelf = _Database(url, name) if url else _Journals(name)
    earlier = sorted(each for each in shelf.names() if each.startswith(f"{kind}-"))
    last, trials = _last_with_trials(earlier, shelf.load) if learn_from_last else (None, [])
    resumed = last and last.get("fingerprint") == fingerprint and not last.get(FINISHED)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        # The same seed would only suggest the carried trials again.
        sampler = optuna.samplers.TPESampler(
            seed=seed + (len(trials) if resumed else 0), n_startup_trials=4
        )
    study = optuna.create_study(
        storage=shelf.storage(study_name),
        study_name=shelf.prefix + study_name,
        direction="maximize",
        sampler=sampler,
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
    )
    study.set_user_attr("fingerprint", fingerprint)
    if resumed:
        study.add_trials(trials)
    for stale in earlier[:-_KEPT]:
        shelf.discard(stale)
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    best = sorted(complete, key=lambda trial: -trial.values[0])[:_HINTS]
    return study, [trial.user_attrs[SETTINGS] for trial in best]


def _last_with_trials(
    names: list[str], load: Callable[[str], optuna.Study]
) -> tuple[dict[str, Any] | None, list[FrozenTrial]]:
    for name in reversed(names):
        with suppress(KeyError, ValueError, OSError):  # killed as it was being written
            study = load(name)
            if trials := study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED)):
                return study.user_attrs, trials
    return None, []


class _Journals:
    """A file for each study: five times quicker than SQLite for each trial."""

    prefix = ""

    def __init__(self, name: str) -> None:
        self._folder = home() / "studies" / name
        self._folder.mkdir(parents=True, exist_ok=True)

    def names(self) -> list[str]:
        return [path.stem for path in self._folder.glob("*.log")]

    def storage(self, study: str) -> BaseStorage:
        return JournalStorage(JournalFileBackend(str(self._folder / f"{study}.log")))

    def load(self, study: str) -> optuna.Study:
        return optuna.load_study(study_name=study, storage=self.storage(study))

    def discard(self, study: str) -> None:
        (self._folder / f"{study}.log").unlink(missing_ok=True)


class _Database:
    """A database that a team's machines share."""

    def __init__(self, url: str, name: str) -> None:
        self._storage = RDBStorage(url, engine_kwargs={"pool_pre_ping": True})
        self.prefix = f"{name}/"

    def names(self) -> list[str]:
        names = optuna.get_all_study_names(self._storage)
        return [each.removeprefix(self.prefix) for each in names if each.startswith(self.prefix)]

    def storage(self, study: str) -> BaseStorage:
        return self._storage

    def load(self, study: str) -> optuna.Study:
        return optuna.load_study(study_name=self.prefix + study, storage=self._storage)

    def discard(self, study: str) -> None:
        with suppress(KeyError):
            if self.load(study).user_attrs.get(FINISHED):  # or another machine may be writing it
                optuna.delete_study(study_name=self.prefix + study, storage=self._storage)

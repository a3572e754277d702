"""Stores Optuna studies, so that a search can start from the last one's best, or resume it."""

import os
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import optuna
from alembic.util import CommandError
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from textmill.errors import InputError, UnavailableError
from textmill.system.environment import home, without_secrets
from textmill.system.postgres import with_driver

T = TypeVar("T")
RETRY_PAUSES = (0.5, 1.0, 2.0, 4.0)  # long enough for a database to restart
SETTINGS = "settings"  # a trial's user attribute
FINISHED = "finished"  # a study's user attribute
_BEST_TRIALS = 3  # that the next search tries again
_KEPT_STUDIES = 3


def open_study(
    name: str, kind: str, fingerprint: str, seed: int, *, learn_from_last: bool
) -> tuple[optuna.Study, list[dict[str, Any]]]:
    """A new study, and the settings of the last one's best trials.

    If the last one had the same data and job and was cut short, its trials are copied into the new
    one. No run writes to an earlier study, which another run may still be using. With no
    `fingerprint`, the study is kept in memory, and no earlier one is read.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study_name = f"{kind}-{time.time_ns()}-{uuid.uuid4().hex[:6]}"
    url = os.environ.get("TEXTMILL_STUDY_URL")
    archive = _Memory() if not fingerprint else _Database(url, name) if url else _Journals(name)
    earlier = sorted(each for each in archive.names() if each.startswith(f"{kind}-"))
    last, trials = _last_with_trials(earlier, archive.load) if learn_from_last else (None, [])
    resumed = last and last.get("fingerprint") == fingerprint and not last.get(FINISHED)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        # The same seed would only suggest the copied trials again.
        sampler = optuna.samplers.TPESampler(
            seed=seed + (len(trials) if resumed else 0), n_startup_trials=4
        )
    study = optuna.create_study(
        storage=archive.storage(study_name),
        study_name=archive.prefix + study_name,
        direction="maximize",
        sampler=sampler,
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
    )
    study.set_user_attr("fingerprint", fingerprint)
    if resumed:
        study.add_trials(trials)
    for stale in earlier[:-_KEPT_STUDIES]:
        archive.discard(stale)
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    best = sorted(complete, key=lambda trial: -trial.values[0])[:_BEST_TRIALS]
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


class _Memory:
    """Studies that are not stored."""

    prefix = ""

    def names(self) -> list[str]:
        return []

    def storage(self, study: str) -> BaseStorage:
        return InMemoryStorage()

    def load(self, study: str) -> optuna.Study:
        raise KeyError(study)

    def discard(self, study: str) -> None:
        pass


class _Journals:
    """Studies in local journal files, one each. A trial costs a fifth of what it does in SQLite."""

    prefix = ""

    def __init__(self, name: str) -> None:
        self._folder = home() / "studies" / name
        self._folder.mkdir(parents=True, exist_ok=True)

    def names(self) -> list[str]:
        return [path.stem for path in self._folder.glob("*.log")]

    def storage(self, study: str) -> BaseStorage:
        # One training of a name runs at a time, so a lock in memory is enough. Optuna's lock file
        # turns a Ctrl-C that arrives while it is being released into FileNotFoundError.
        lock: Any = threading.RLock()
        return JournalStorage(JournalFileBackend(str(self._folder / f"{study}.log"), lock))

    def load(self, study: str) -> optuna.Study:
        return optuna.load_study(study_name=study, storage=self.storage(study))

    def discard(self, study: str) -> None:
        (self._folder / f"{study}.log").unlink(missing_ok=True)


class _Database:
    """Studies in a database that several machines share. A call that fails is retried."""

    def __init__(self, url: str, name: str) -> None:
        self.prefix = f"{name}/"
        self._place = f"The study database at {without_secrets(url)} (TEXTMILL_STUDY_URL)"
        try:
            if "@" in (make_url(url).host or ""):  # the driver would quote half of the password
                raise ValueError
            self._storage = self._retried(
                RDBStorage, with_driver(url), engine_kwargs={"pool_pre_ping": True}
            )
        except (ArgumentError, ImportError, ValueError):
            raise InputError(
                "TEXTMILL_STUDY_URL must be a database URL such as postgresql://user:password@"
                "host/optuna, with any @ in the password written %40."
            ) from None
        except (RuntimeError, CommandError):  # what Optuna and Alembic raise for another schema
            raise InputError(
                f"{self._place} holds the tables of another tool or another version of Optuna. "
                "Give it a database of its own."
            ) from None

    def names(self) -> list[str]:
        names = self._retried(optuna.get_all_study_names, self._storage)
        return [each.removeprefix(self.prefix) for each in names if each.startswith(self.prefix)]

    def storage(self, study: str) -> BaseStorage:
        directions = [StudyDirection.MAXIMIZE]
        number = self._retried(self._storage.create_new_study, directions, self.prefix + study)
        return _Mirrored(
            partial(self._retried, self._storage.create_new_trial, number),
            partial(self._retried, self._storage.set_study_user_attr, number),
        )

    def load(self, study: str) -> optuna.Study:
        """A copy in memory, so that reading it cannot fail later."""

        def copy() -> optuna.Study:
            name, memory = self.prefix + study, InMemoryStorage()
            optuna.copy_study(from_study_name=name, from_storage=self._storage, to_storage=memory)
            return optuna.load_study(study_name=name, storage=memory)

        return self._retried(copy)

    def discard(self, study: str) -> None:
        with suppress(KeyError):
            number = self._retried(self._storage.get_study_id_from_name, self.prefix + study)
            attributes = self._retried(self._storage.get_study_user_attrs, number)
            if attributes.get(FINISHED):  # or another machine may be writing it
                self._retried(self._storage.delete_study, number)

    def _retried(self, function: Callable[..., T], *arguments: Any, **options: Any) -> T:
        pauses = iter(RETRY_PAUSES)
        while True:
            try:
                return function(*arguments, **options)
            except (DBAPIError, StorageInternalError) as error:
                if (pause := next(pauses, None)) is None:
                    cause = getattr(error, "orig", None) or error.__cause__ or error
                    summary = without_secrets(str(cause)).strip().partition("\n")[0]
                    raise UnavailableError(f"{self._place} cannot be reached: {summary}") from None
                time.sleep(pause)


class _Mirrored(InMemoryStorage):
    """A study in memory, each of whose trials is copied to the database when it ends.

    Run directly on the database, a trial would take a transaction for each setting while a worker
    waits, and could not be retried after a lost connection.
    """

    def __init__(
        self,
        copy_trial: Callable[[FrozenTrial], object],
        copy_attribute: Callable[[str, Any], object],
    ) -> None:
        super().__init__()
        self._copy_trial, self._copy_attribute = copy_trial, copy_attribute

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        if template_trial and template_trial.state.is_finished():
            self._copy_trial(template_trial)
        return super().create_new_trial(study_id, template_trial)

    def set_trial_state_values(
        self, trial_id: int, state: TrialState, values: Sequence[float] | None = None
    ) -> bool:
        changed = super().set_trial_state_values(trial_id, state, values)
        if state.is_finished():
            self._copy_trial(self.get_trial(trial_id))
        return changed

    def set_study_user_attr(self, study_id: int, key: str, value: Any) -> None:
        super().set_study_user_attr(study_id, key, value)
        self._copy_attribute(key, value)

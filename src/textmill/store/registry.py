"""Models, their versions, and which of them is champion."""

import json
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textmill import parts
from textmill.errors import InputError, TextmillError
from textmill.store import pyfunc
from textmill.store.connection import Store, local_path
from textmill.store.faults import EXISTS, ignoring
from textmill.store.lease import lease
from textmill.store.locks import file_lock
from textmill.store.remote import RemoteReader, download
from textmill.store.text import as_markdown, as_values
from textmill.store.version import (
    CHALLENGER,
    CHAMPION,
    HISTORY_TAG,
    REFERENCE,
    History,
    RegisteredModel,
    Version,
)

if TYPE_CHECKING:
    from textmill.models.model import Model

__all__ = ["Registry", "Version"]

MODEL_FOLDER = "model"
_JOB, _SCORES = "job.json", "scores.json"
_NO_MODELS = "It has none yet: run `textmill train`, or set TEXTMILL_HOME to another store."


class _HeldLocks(threading.local):
    """For each lock that this thread holds, a function that raises if the lock has been lost."""

    def __init__(self) -> None:
        self.checks: dict[tuple[str, str], Callable[[], None]] = {}


_held = _HeldLocks()


class Registry:
    """The models of one store. Threads may share one."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._reader = store.database or RemoteReader(store)

    def names(self) -> list[str]:
        return sorted(self._reader.names()) if self.store.exists() else []

    def versions(self, name: str) -> list[Version]:
        """The model's versions, oldest first. Empty if there is no such model."""
        return self._reader.versions(name) if self.store.exists() else []

    def champion(self, name: str) -> Version | None:
        return self._version(name, self._model(name).aliases.get(CHAMPION))

    def resolve(self, reference: str) -> Version:
        """The version that `NAME`, `NAME@alias` or `NAME/3` stands for."""
        match = REFERENCE.fullmatch(reference)
        if match is None:
            raise InputError(f"Name a model as NAME, NAME@alias or NAME/3, not {reference!r}.")
        name, number, alias = match["name"], match["number"], match["alias"] or CHAMPION
        found = self._version(name, int(number) if number else self._model(name).aliases.get(alias))
        if found is None:
            raise self._not_found(name, f"version {number}" if number else alias)
        return found

    def folder(self, version: Version) -> Path:
        """The local folder of a version's files, downloaded first if they are on a server."""
        uri = self._uri(version)
        folder = local_path(uri) or download(self.store, uri)
        if not (folder / pyfunc.PREDICTOR).is_dir():
            raise TextmillError(
                f"{version} has no textmill model in {folder}. Its files were deleted or are on "
                "another machine, or another tool registered it."
            )
        return folder

    def load(self, version: Version) -> "Model":
        return pyfunc.read(self.folder(version))

    def scores(self, version: Version) -> dict[str, Any]:
        """The held-out scores that were logged beside the version's folder. Empty if none were."""
        return self._logged(version, _SCORES)

    def job_settings(self, version: Version) -> dict[str, Any]:
        """The job that made a version, with its secrets masked. Empty if none was logged."""
        return self._logged(version, _JOB)

    def register(
        self,
        name: str,
        run_id: str,
        model: "Model",
        extras: Mapping[str, parts.Part],
        tags: Mapping[str, object],
        *,
        as_challenger: bool = True,
    ) -> Version:
        """Save the model and `extras` in the run, then make them a version."""
        source = self._save(run_id, model, extras)
        with self.lock(name), self.store.client() as client:
            with ignoring(EXISTS):
                client.create_registered_model(name)
            number = client.create_model_version(name, source, run_id, as_values(tags)).version
            if as_challenger:
                self._set_alias(name, CHALLENGER, int(number))
            return self.resolve(f"{name}/{number}")

    def make_challenger(self, version: Version) -> None:
        with self.lock(version.name):
            self._set_alias(version.name, CHALLENGER, version.number)

    def annotate(
        self, version: Version, tags: Mapping[str, object], description: str | None = None
    ) -> None:
        """Add tags to a version and set its description, which the UI shows as plain text."""
        with self.store.client() as client:
            for key, value in as_values(tags).items():
                client.set_model_version_tag(version.name, str(version.number), key, value)
            if description is not None:
                markdown = as_markdown(description)
                client.update_model_version(version.name, str(version.number), markdown)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """While this is held, no other thread, process or machine changes the model's aliases."""
        key = (self.store.uri, name)
        with ExitStack() as stack:
            if key not in _held.checks:
                if database := self.store.database:
                    stack.enter_context(file_lock(database.folder, "promotion", name))
                    _held.checks[key] = lambda: None  # a file lock cannot be lost
                else:
                    _held.checks[key] = stack.enter_context(lease(self.store, name))
                stack.callback(_held.checks.pop, key)
            yield

    def promote(self, name: str, number: int, *, automatic: bool) -> Version:
        """Make a version the champion. Unless `automatic`, also lift a rollback's hold."""
        reference = f"{name}/{number}"
        self.resolve(reference)  # before the lock, so that a mistyped name leaves nothing behind
        with self.lock(name):
            before = self._model(name).history()
            if automatic and before.held:
                raise InputError(
                    f"Automatic promotion of {name} is on hold since a rollback. "
                    f"To lift the hold, run: textmill promote {name} {number}"
                )
            self.load(self.resolve(reference))
            self._set_history(name, before)  # the old champion may have been chosen in the UI
            self._set_alias(name, CHAMPION, number)
            self._set_history(name, before.followed_by(number, held=False))
            return self.resolve(reference)

    def rollback(self, name: str) -> Version:
        """Go back to the champion before this one, and hold automatic promotion."""
        if not self.versions(name):
            raise self._not_found(name, CHAMPION)
        with self.lock(name):
            earlier = self.past_champions(name)
            if not earlier:
                raise InputError(
                    f"{name} has no earlier champion to roll back to. `textmill models {name}` "
                    f"lists its versions, and `textmill promote {name} VERSION` picks any of them."
                )
            target = earlier[0]
            self.load(target)
            # The history first: after a kill in between, the hold is on and a repeat finishes.
            self._set_history(name, self._model(name).history().back_to(target.number))
            self._set_alias(name, CHAMPION, target.number)
            return self.resolve(str(target))

    def is_held(self, name: str) -> bool:
        """Whether automatic promotion is on hold since a rollback."""
        return self._model(name).history().held

    def past_champions(self, name: str) -> list[Version]:
        """The versions that `rollback` could reach, newest first."""
        model = self._model(name)
        existing = {version.number: version for version in self.versions(name)}
        return [
            existing[number]
            for number in reversed(model.history().champions)
            if number in existing and number != model.aliases.get(CHAMPION)
        ]

    def _uri(self, version: Version) -> str:
        """Where the version's folder is."""
        uri = self.store.original_source(version.name, version.number, version.source)
        if uri.startswith("runs:/"):
            run_id, _, path = uri.removeprefix("runs:/").partition("/")
            with self.store.client() as client:
                uri = self.store.current_uri(f"{client.get_run(run_id).info.artifact_uri}/{path}")
        return uri

    def _logged(self, version: Version, name: str) -> dict[str, Any]:
        root = self._uri(version).rstrip("/").rpartition("/")[0]
        with tempfile.TemporaryDirectory() as scratch:
            if not (local := local_path(root)):
                with self.store.files(root) as files:
                    if any(file.path == name for file in files.list_artifacts()):
                        files.download_artifacts(name, scratch)
            file = (local or Path(scratch)) / name
            return dict(json.loads(file.read_bytes())) if file.is_file() else {}

    def _model(self, name: str) -> RegisteredModel:
        return self._reader.model(name) if self.store.exists() else RegisteredModel()

    def _version(self, name: str, number: int | None) -> Version | None:
        found = self._reader.versions(name, number) if number and self.store.exists() else []
        return found[0] if found else None

    def _set_alias(self, name: str, alias: str, number: int) -> None:
        with self.store.client() as client:
            _held.checks[self.store.uri, name]()
            client.set_registered_model_alias(name, alias, str(number))

    def _set_history(self, name: str, history: History) -> None:
        with self.store.client() as client:
            _held.checks[self.store.uri, name]()
            client.set_registered_model_tag(name, HISTORY_TAG, history.as_tag())

    def _save(self, run_id: str, model: "Model", extras: Mapping[str, parts.Part]) -> str:
        """Write the model into its run's artifacts, and return its URI."""
        with self.store.client() as client:
            root = client.get_run(run_id).info.artifact_uri
        with self.store.files(root) as files:
            folder = MODEL_FOLDER
            if files.list_artifacts(folder):  # a retry must not write over a version's files
                folder += f"-{uuid.uuid4().hex[:8]}"
            if local := local_path(root):
                try:
                    pyfunc.write(local / folder, model, extras, run_id)
                except BaseException:
                    shutil.rmtree(local / folder, ignore_errors=True)  # the disk may be full
                    raise
            else:
                with tempfile.TemporaryDirectory() as scratch:
                    pyfunc.write(Path(scratch) / folder, model, extras, run_id)
                    files.log_artifacts(scratch)
        return f"{root}/{folder}"

    def _not_found(self, name: str, wanted: str) -> InputError:
        versions = self.versions(name)
        if not versions:
            others = [other for other in self.names() if other != name]
            hint = f"It has: {', '.join(others)}." if others else _NO_MODELS
            return InputError(f"The store at {self.store} has no model named {name!r}. {hint}")
        newest = versions[-1]
        if wanted == CHAMPION:
            return InputError(
                f"{name} has no champion: none of its versions was promoted. `textmill models "
                f"{name}` says why. Use {newest} as it is, or run: textmill promote {name} "
                f"{newest.number}"
            )
        listed = [
            " ".join([str(version.number), *(f"@{alias}" for alias in version.aliases)])
            for version in versions
            if version.aliases or version in versions[-10:]
        ]
        wanted = wanted if wanted.startswith("version ") else f"alias {wanted!r}"
        return InputError(f"{name} has no {wanted}. Its versions include: {', '.join(listed)}.")

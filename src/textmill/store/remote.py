"""Reading the registry of a store on a server, and downloading its models."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from textmill.store.connection import Store, every_page
from textmill.store.faults import MISSING, ignoring
from textmill.store.lease import QUEUE
from textmill.store.locks import file_lock
from textmill.store.version import RegisteredModel, Version

CACHED_VERSIONS = 8


@dataclass(frozen=True)
class RemoteReader:
    """Reads the registry through MLflow's client, with the same methods as `Database`."""

    store: Store

    def names(self) -> list[str]:
        with self.store.client() as client:
            return [m.name for m in every_page(client.search_registered_models) if m.name != QUEUE]

    def model(self, name: str) -> RegisteredModel:
        with self.store.client() as client, ignoring(MISSING):
            model = client.get_registered_model(name)
            return RegisteredModel({a: int(n) for a, n in model.aliases.items()}, model.tags)
        return RegisteredModel()

    def versions(self, name: str, number: int | None = None) -> list[Version]:
        """The model's versions, oldest first, or only the one with this number."""
        found = []
        with self.store.client() as client, ignoring(MISSING):
            if number is None:
                found = list(every_page(client.search_model_versions, f"name = {name!r}"))
                model = self.model(name)  # a search leaves out the aliases
            else:
                found = [client.get_model_version(name, str(number))]
                model = RegisteredModel(dict.fromkeys(found[0].aliases, number))
        return [
            Version(
                name=name,
                number=int(item.version),
                run_id=item.run_id or "",
                aliases=model.aliases_of(int(item.version)),
                created=datetime.fromtimestamp(item.creation_timestamp / 1000, UTC),
                tags=dict(item.tags),
                description=item.description or "",
                source=item.source,
            )
            for item in sorted(found, key=lambda item: int(item.version))
        ]


def download(store: Store, uri: str) -> Path:
    """A local copy of a version's files. They never change, so each is fetched once."""
    cache = store.home / "cache" / "models"
    folder = cache / hashlib.sha256(uri.encode()).hexdigest()[:32]  # the URI holds the run's id
    with file_lock(store.home, "cache", "models"):
        if not folder.exists():
            draft = cache / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            with store.files(uri) as files:
                draft.mkdir(parents=True)
                files.download_artifacts("", str(draft))
                if not any(draft.iterdir()):
                    raise FileNotFoundError("the model's files are gone")
            draft.rename(folder)
        os.utime(folder)
        by_last_use = sorted(cache.iterdir(), key=lambda path: path.stat().st_mtime_ns)
        for stale in by_last_use[:-CACHED_VERSIONS]:
            # Renamed first, so that a kill cannot leave half a model under its real name.
            shutil.rmtree(stale.rename(stale.with_suffix(".stale")), ignore_errors=True)
    return folder

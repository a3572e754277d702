"""Reading a shared store: its registry through MLflow's client, its models through a cache."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from textmill.store.connection import Store, every_page
from textmill.store.faults import MISSING, ignoring
from textmill.store.lease import QUEUE
from textmill.store.locks import file_lock
from textmill.store.version import Entry, Version

CACHED_VERSIONS = 8


@dataclass(frozen=True)
class RemoteCatalog:
    store: Store

    def names(self) -> list[str]:
        with self.store.client() as client:
            return [m.name for m in every_page(client.search_registered_models) if m.name != QUEUE]

    def entry(self, name: str) -> Entry:
        with self.store.client() as client, ignoring(MISSING):
            model = client.get_registered_model(name)
            return Entry({alias: int(n) for alias, n in model.aliases.items()}, model.tags)
        return Entry()

    def versions(self, name: str) -> list[Version]:
        aliases = self.entry(name).aliases  # a search leaves them out
        with self.store.client() as client:
            found = every_page(client.search_model_versions, f"name = {name!r}")
            versions = [
                _version(item, [alias for alias in aliases if aliases[alias] == int(item.version)])
                for item in found
            ]
        return sorted(versions, key=lambda version: version.number)

    def version(self, name: str, number: int) -> Version | None:
        with self.store.client() as client, ignoring(MISSING):
            item = client.get_model_version(name, str(number))
            return _version(item, list(item.aliases))
        return None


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


def _version(item: Any, aliases: list[str]) -> Version:
    return Version(
        name=item.name,
        number=int(item.version),
        run_id=item.run_id or "",
        aliases=sorted(aliases),
        created=datetime.fromtimestamp(item.creation_timestamp / 1000, UTC),
        tags=dict(item.tags),
        description=item.description or "",
        source=item.source,
    )

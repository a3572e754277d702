"""The SQLite store: the only module that touches MLflow's tables.

It does what MLflow's client cannot: read the registry without seconds of imports, create the
database atomically, follow the folder when it moves, and give a deleted run's space back.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from textmill.errors import TextmillError, UnavailableError
from textmill.store.locks import file_lock
from textmill.store.version import Entry, Version

_BUSY_SECONDS = 30
_ABSOLUTE_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_DELETED = "Deleted_Internal"  # MLflow keeps a deleted version's row, so no number is used twice


@dataclass(frozen=True)
class Database:
    """An MLflow database in one file, with its artifacts in the same folder."""

    path: Path

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def uri(self) -> str:
        return _sqlalchemy_uri(self.path)

    def exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    def create(self) -> None:
        """Make the database unless it exists. It appears whole or not at all."""
        if self.exists():
            return
        with file_lock(self.folder, "store", "creation"):
            if self.exists():
                return
            draft = self.path.with_name(f"{self.path.name}.draft")
            draft.unlink(missing_ok=True)
            _migrate(draft)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(self.path)

    def drop_connections(self) -> None:
        """MLflow pools them for the life of a process, even once the file is replaced."""
        from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Models
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as Runs

        for engines in (Models._engine_map, Runs._engine_map):
            if self.uri in engines:
                engines[self.uri].dispose()

    def relocate(self) -> None:
        """If the folder was moved or copied, point MLflow's absolute paths at where it is now."""
        with self._open() as db:
            if _recorded_folder(db) == self.folder:
                return
            db.execute("BEGIN IMMEDIATE")
            if old := _recorded_folder(db):
                db.create_function("moved", 1, lambda uri: uri and self._moved(uri, old))
                for table, column in _ABSOLUTE_PATHS:
                    db.execute(f"UPDATE {table} SET {column} = moved({column})")
            db.execute("CREATE TABLE IF NOT EXISTS textmill_folder (path TEXT NOT NULL)")
            db.execute("DELETE FROM textmill_folder")
            db.execute("INSERT INTO textmill_folder VALUES (?)", [str(self.folder)])
            db.execute("COMMIT")

    def relocate_if_writable(self) -> None:
        """Reading works either way; this is for the sake of plain MLflow."""
        if self.exists():
            with suppress(TextmillError):
                self.relocate()

    def names(self) -> list[str]:
        if not self.exists():
            return []
        with self._open() as db:
            return [name for (name,) in db.execute("SELECT name FROM registered_models")]

    def entry(self, name: str) -> Entry:
        if not self.exists():
            return Entry()
        with self._open() as db:
            db.execute("BEGIN")  # aliases and tags from one moment
            tags = db.execute("SELECT key, value FROM registered_model_tags WHERE name = ?", [name])
            return Entry(_aliases(db, name), dict(tags.fetchall()))

    def versions(self, name: str) -> list[Version]:
        return self._versions(name, 0, 2**63 - 1)

    def version(self, name: str, number: int) -> Version | None:
        return next(iter(self._versions(name, number, number)), None)

    def erase_runs(self, run_ids: Sequence[str]) -> None:
        """Remove runs for good. MLflow's own deletion only hides them."""
        rows = [[run_id] for run_id in run_ids]
        with self._open() as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
            for table in ("latest_metrics", "metrics", "params", "tags", "runs"):
                db.executemany(f"DELETE FROM {table} WHERE run_uuid = ?", rows)
            db.execute("COMMIT")

    def compact(self) -> None:
        with self._open() as db:
            db.execute("VACUUM")

    def _versions(self, name: str, first: int, last: int) -> list[Version]:
        if not self.exists():
            return []
        chosen, values = "name = ? AND version BETWEEN ? AND ?", [name, first, last]
        with self._open() as db:
            db.execute("BEGIN")
            old, aliases = _recorded_folder(db), _aliases(db, name)
            tags: defaultdict[int, dict[str, str]] = defaultdict(dict)
            for number, key, value in db.execute(
                f"SELECT version, key, value FROM model_version_tags WHERE {chosen}", values
            ):
                tags[number][key] = value
            rows = db.execute(
                "SELECT version, run_id, creation_time, description, "
                "coalesce(storage_location, source) FROM model_versions "
                f"WHERE {chosen} AND current_stage != ? ORDER BY version",
                [*values, _DELETED],
            ).fetchall()
        return [
            Version(
                name=name,
                number=number,
                run_id=run_id or "",
                aliases=sorted(alias for alias in aliases if aliases[alias] == number),
                created=datetime.fromtimestamp(created / 1000, UTC),
                tags=tags[number],
                description=description or "",
                source=self._moved(source, old) if old else source,  # a read-only copy needs this
            )
            for number, run_id, created, description, source in rows
        ]

    def _moved(self, uri: str, old: Path) -> str:
        # textmill writes file URIs; an experiment made by plain MLflow has a bare path.
        for prefix, encode in ((old.as_uri(), str), (str(old), quote)):
            if uri.startswith(f"{prefix}/"):
                return self.folder.as_uri() + encode(uri.removeprefix(prefix))
        return uri

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # `rw` never creates the file, falls back to reading, and can undo a killed writer's work.
        uri = f"{self.path.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, uri=True)) as db:
                yield db
        except sqlite3.Error as error:
            kind = UnavailableError if "locked" in str(error) else TextmillError
            raise kind(f"The store {self.path} cannot be used: {error}.") from error


def _sqlalchemy_uri(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")


def _migrate(path: Path) -> None:
    import sqlalchemy
    from mlflow.store.db.utils import _initialize_tables

    def connect() -> sqlite3.Connection:
        # A draft needs no journal, and waiting for the disk at each migration is most of the time.
        db = sqlite3.connect(path)
        db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
        return db

    engine = sqlalchemy.create_engine(_sqlalchemy_uri(path), creator=connect)
    try:
        _initialize_tables(engine)
    finally:
        engine.dispose()


def _recorded_folder(db: sqlite3.Connection) -> Path | None:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'textmill_folder'").fetchall():
        return None
    [(path,)] = db.execute("SELECT path FROM textmill_folder").fetchall()
    return Path(path)


def _aliases(db: sqlite3.Connection, name: str) -> dict[str, int]:
    rows = db.execute("SELECT alias, version FROM registered_model_aliases WHERE name = ?", [name])
    return {alias: int(number) for alias, number in rows}

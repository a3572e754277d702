"""Every use of MLflow's tables and private code. Check this file before allowing a new release.

Each piece says what it gives that MLflow's public interface does not.
"""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.store.liveness import PROCESS_TAG
from textmill.store.locks import file_lock
from textmill.store.version import RegisteredModel, Version

if TYPE_CHECKING:
    from mlflow.store.artifact.artifact_repo import ArtifactRepository
    from sqlalchemy import Connection

# The UI has two views, and its default is the one for LLM traces, which has no runs. A link can
# choose the other for one page. A browser keeps its choice in local storage.
MODEL_TRAINING_VIEW = "workflowType=machine_learning"
_UI_SCRIPT = """<script>
localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true"; // or it opens a chat panel
if (!location.hash) history.replaceState(null, "", "#/%s");
</script>"""
_BUSY_SECONDS = 30
_DELETED = "Deleted_Internal"  # MLflow keeps a deleted version's row, so no number is used twice

# The database may also hold the user's own work. These conditions select the rows that point at
# files which textmill wrote, and no other row is ever changed: our trainings and their trials,
# the experiments that `start_run` made, and the versions that are saved in our trainings.
_TRAININGS = f"SELECT run_uuid FROM tags WHERE key = '{PROCESS_TAG}'"
_OUR_ROWS = {
    "runs": f"""run_uuid IN ({_TRAININGS}) OR run_uuid IN (
        SELECT run_uuid FROM tags WHERE key = 'mlflow.parentRunId' AND value IN ({_TRAININGS})
        EXCEPT SELECT run_uuid FROM tags WHERE key = 'mlflow.source.name')""",
    "experiments": f"""artifact_location GLOB 'file:*/artifacts/*'
        AND experiment_id IN (
            SELECT experiment_id FROM experiment_tags WHERE key = 'mlflow.experimentKind')
        AND (experiment_id IN (SELECT experiment_id FROM runs WHERE run_uuid IN ({_TRAININGS}))
            OR experiment_id NOT IN (SELECT experiment_id FROM runs))""",
    "model_versions": f"""EXISTS (
        {_TRAININGS} AND instr(coalesce(storage_location, source), run_uuid))""",
}
_PATH_COLUMNS = {
    "runs": ["artifact_uri"],
    "experiments": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


@dataclass(frozen=True)
class Database:
    """An MLflow database in a SQLite file, with its artifacts in the same folder.

    The registry is read with SQL, so that `predict` does not wait seconds to import MLflow.
    """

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
        """Make the database unless it exists.

        MLflow's client builds it in place, where a kill would leave half of the tables.
        """
        if self.exists():
            return
        with file_lock(self.folder, "store", "creation"):
            if self.exists():
                return
            draft = self.path.with_name(f"{self.path.name}.draft")
            draft.unlink(missing_ok=True)
            _create_tables(draft)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(self.path)

    def drop_connections(self) -> None:
        """Close MLflow's pooled connections, which would miss a file restored from a backup."""
        from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Models
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as Runs

        for engines in (Models._engine_map, Runs._engine_map):
            if self.uri in engines:
                engines[self.uri].dispose()

    def is_ours(self) -> bool:
        """Whether textmill has trained here, and the user keeps nothing else here."""
        # MLflow itself makes experiment 0, and keeps the rows of deleted versions.
        counted = {
            "runs": "TRUE",
            "experiments": "experiment_id != 0",
            "model_versions": f"current_stage != '{_DELETED}'",
        }
        with self._open() as db:
            return bool(_recorded_folder(db)) and not any(
                db.execute(
                    f"SELECT 1 FROM {table} WHERE {counted[table]} AND NOT ({ours})"
                ).fetchall()
                for table, ours in _OUR_ROWS.items()
            )

    def old_folder(self) -> Path | None:
        """Where the stored paths say that the folder is, if it was moved or copied from there."""
        with self._open() as db:
            recorded = _recorded_folder(db)
        return None if recorded == self.folder else recorded

    def relocate(self) -> None:
        """Record the folder's place, and update our paths if it moved. MLflow cannot do that."""
        with self._open() as db:
            if _recorded_folder(db) == self.folder:
                return
            db.execute("BEGIN IMMEDIATE")
            old = _recorded_folder(db)
            db.create_function("moved", 1, lambda uri: uri and self.moved(uri, old))
            for table, columns in _PATH_COLUMNS.items() if old else ():
                changes = ", ".join(f"{column} = moved({column})" for column in columns)
                db.execute(f"UPDATE {table} SET {changes} WHERE {_OUR_ROWS[table]}")
            db.execute("CREATE TABLE IF NOT EXISTS textmill_folder (path TEXT NOT NULL)")
            db.execute("DELETE FROM textmill_folder")
            db.execute("INSERT INTO textmill_folder VALUES (?)", [str(self.folder)])
            db.execute("COMMIT")

    def names(self) -> list[str]:
        with self._open() as db:
            return [name for (name,) in db.execute("SELECT name FROM registered_models")]

    def model(self, name: str) -> RegisteredModel:
        with self._open() as db:
            db.execute("BEGIN")  # so that the aliases and the tags are of one moment
            return _registered_model(db, name)

    def versions(self, name: str, number: int | None = None) -> list[Version]:
        """The model's versions, oldest first, or only the one with this number."""
        chosen, values = "name = ? AND version = coalesce(?, version)", [name, number]
        with self._open() as db:
            db.execute("BEGIN")
            old, model = _recorded_folder(db), _registered_model(db, name)
            tags: defaultdict[int, dict[str, str]] = defaultdict(dict)
            for version, key, value in db.execute(
                f"SELECT version, key, value FROM model_version_tags WHERE {chosen}", values
            ):
                tags[version][key] = value
            rows = db.execute(
                "SELECT version, run_id, creation_time, description, "
                "coalesce(storage_location, source) FROM model_versions "
                f"WHERE {chosen} AND current_stage != ? ORDER BY version",
                [*values, _DELETED],
            ).fetchall()
        return [
            Version(
                name=name,
                number=version,
                run_id=run_id or "",
                aliases=model.aliases_of(version),
                created=datetime.fromtimestamp(created / 1000, UTC),
                tags=tags[version],
                description=description or "",
                source=self.moved(source, old),
            )
            for version, run_id, created, description, source in rows
        ]

    def erase_runs(self, run_ids: Sequence[str]) -> None:
        """Delete the rows of runs. MLflow's client only hides them, which frees no space."""
        rows = [[run_id] for run_id in run_ids]
        with self._open() as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
            for table in ("latest_metrics", "metrics", "params", "tags", "runs"):
                db.executemany(f"DELETE FROM {table} WHERE run_uuid = ?", rows)
            db.execute("COMMIT")

    def compact(self) -> None:
        """Shrink the file after rows were deleted."""
        with self._open() as db:
            db.execute("VACUUM")

    def moved(self, uri: str, old: Path | None) -> str:
        """The URI that `uri` has here, if it is inside the folder's old place."""
        if old is None or old == self.folder:
            return uri
        # textmill writes file URIs; an experiment made by plain MLflow has a bare path.
        for prefix, encode in ((old.as_uri(), str), (str(old), quote)):
            if uri.startswith(f"{prefix}/"):
                return self.folder.as_uri() + encode(uri.removeprefix(prefix))
        return uri

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # `rw` never creates the file, and still opens one that is read-only. Unlike `ro`, it can
        # roll back the transaction of a writer that was killed.
        uri = f"{self.path.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, uri=True)) as db:
                yield db
        except sqlite3.Error as error:
            kind = UnavailableError if "locked" in str(error) else TextmillError
            raise kind(f"The store {self.path} cannot be used: {error}.") from error


def artifact_repository(uri: str, store_uri: str) -> "ArtifactRepository":
    """The files at `uri`.

    MLflow's client cannot delete files. It also caches their location by run id, so it would
    confuse a copy of a store with its original.
    """
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(uri, tracking_uri=store_uri, registry_uri=store_uri)


def ui_app(store_uri: str, artifact_root: str, first_page: str) -> Any:
    """The MLflow UI as an ASGI app, to run in this process. It opens on `first_page`.

    `mlflow ui` imports MLflow a second time, in child processes that outlive a killed parent.
    """
    os.environ.update(  # the server reads its settings as it is imported
        _MLFLOW_SERVER_FILE_STORE=store_uri,
        _MLFLOW_SERVER_REGISTRY_STORE=store_uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT=artifact_root,
        _MLFLOW_SGI_NAME="uvicorn",
        MLFLOW_ENABLE_AI_GATEWAY="false",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_TRACKING_URI=store_uri,
    )
    from mlflow import server
    from mlflow.server.fastapi_app import app

    index = Path(str(server.app.static_folder), "index.html").read_text("utf-8")
    index = index.replace("</head>", f"{_UI_SCRIPT % first_page}</head>")
    server.app.view_functions["serve"] = lambda: index
    return app


def refuse_migration(connection: "Connection", place: str) -> None:
    """Raise an error if MLflow's client would migrate this database, as it does without asking."""
    import sqlalchemy
    from mlflow.store.db.utils import _all_tables_exist

    tables = sqlalchemy.inspect(connection).get_table_names()
    in_use = tables if connection.dialect.name == "sqlite" else "experiments" in tables
    if in_use and not _all_tables_exist(connection):
        raise InputError(
            f"The database at {place} is from an older MLflow, or is not MLflow's, so textmill "
            "left it unchanged. Back it up and run `mlflow db upgrade` on it, or use another store."
        )


def is_version_clash(error: BaseException) -> bool:
    """Whether others kept taking a new version's number first. It has no error code of its own."""
    return "Giving up" in str(error)


def _sqlalchemy_uri(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")


def _create_tables(path: Path) -> None:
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
    """Where the folder was when its paths were last updated. None before the first training."""
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'textmill_folder'").fetchall():
        return None
    [(path,)] = db.execute("SELECT path FROM textmill_folder").fetchall()
    return Path(path)


def _registered_model(db: sqlite3.Connection, name: str) -> RegisteredModel:
    aliases = "SELECT alias, CAST(version AS INT) FROM registered_model_aliases WHERE name = ?"
    tags = "SELECT key, value FROM registered_model_tags WHERE name = ?"
    return RegisteredModel(dict(db.execute(aliases, [name])), dict(db.execute(tags, [name])))

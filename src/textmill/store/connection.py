"""The store that the environment names, and an MLflow client for it."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from textmill.errors import InputError, TextmillError
from textmill.store import faults
from textmill.store.internals import Database, artifact_repository, refuse_migration
from textmill.system.environment import home, without_secrets
from textmill.system.postgres import with_driver

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from sqlalchemy import Connection, Engine

_ARTIFACT_ROOT = "MLFLOW_DEFAULT_ARTIFACT_ROOT"
_SQL_SERVERS = ("postgresql", "mysql", "mssql")
_CONNECT_ATTEMPTS = 4
_MIGRATION_LOCK = 0x7465_7874  # any number that all of textmill's processes agree on
# MLflow takes these from the environment only, and by default retries for four minutes.
_REMOTE_DEFAULTS = {
    "AWS_MAX_ATTEMPTS": "3",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_in_store_call = ContextVar("in_store_call", default=False)
_first_connection = threading.Lock()


class Store:
    """The MLflow store that `MLFLOW_TRACKING_URI` names, or else the one in the home folder."""

    def __init__(self) -> None:
        self.home = home()
        self.uri = os.environ.get("MLFLOW_TRACKING_URI", "").strip()
        self._shown = without_secrets(self.uri)
        self.is_http = self.uri.startswith(("http://", "https://"))
        self.database: Database | None = None
        self._client: MlflowClient | None = None
        if not self.uri:
            self.database = Database(self.home / "mlflow.db")
        elif self.uri.startswith("sqlite:///"):
            path = unquote(self.uri.removeprefix("sqlite:///").partition("?")[0])
            self.database = Database(Path(path).resolve())
        elif self.uri.startswith(_SQL_SERVERS):
            self.uri = with_driver(self.uri)
        elif not self.is_http:
            raise InputError(
                "MLFLOW_TRACKING_URI must be an http(s) address or a database URL (sqlite:///, "
                f"postgresql://), and is {self._shown!r}. For a store in a folder, "
                "unset it and set TEXTMILL_HOME."
            )
        if self.database:
            self.uri = self.database.uri
            # Plain MLflow cannot use a moved store until its paths are updated. textmill can, so
            # a read-only copy is left as it is, and a user's own database waits for a training.
            with suppress(TextmillError):
                if self.exists() and self.database.old_folder() and self.database.is_ours():
                    self.database.relocate()

    def __str__(self) -> str:
        return str(self.database.folder) if self.database else self._shown

    @property
    def artifact_root(self) -> str | None:
        """Where a new experiment keeps its files. A tracking server decides for itself."""
        if self.database:
            return (self.database.folder / "artifacts").as_uri()
        if self.is_http:
            return None
        return os.environ.get(_ARTIFACT_ROOT) or (self.home / "artifacts").as_uri()

    def check_artifact_location(self, name: str, location: str) -> None:
        """Refuse to use a shared database with files that only this machine can read."""
        if self.database or self.is_http or urlsplit(location).scheme not in ("", "file"):
            return
        folder, chosen = local_path(location), local_path(os.environ.get(_ARTIFACT_ROOT, ""))
        if not (folder and chosen and folder.is_relative_to(chosen)):
            raise InputError(
                f"The files of {name} would be saved in {folder or location}, where other users "
                f"of {self} cannot load them. Set {_ARTIFACT_ROOT} to s3://BUCKET/PATH, or to the "
                "full path of a folder that every machine has. To change it for a model that "
                "was trained before, also rename its experiment in the MLflow UI."
            )

    def exists(self) -> bool:
        """Whether there is a store to read. Ask before `client`, which would create one."""
        if self.database:
            return self.database.exists()
        if self.is_http or self._client:
            return True
        import sqlalchemy

        with self._calling(str(self)), self._reach_database() as connection:
            return sqlalchemy.inspect(connection).has_table("experiments")

    def current_uri(self, uri: str) -> str:
        """A stored artifact URI, corrected if the store has moved since it was written."""
        return self.database.moved(uri, self.database.old_folder()) if self.database else uri

    def original_source(self, name: str, number: int, source: str) -> str:
        """A version's source or, if it is a copy of another version, the first one's source."""
        if re.fullmatch("models:/[^/]+/.+", source):
            with self.client() as client, faults.ignoring(faults.MISSING):
                return client.get_model_version_download_uri(name, str(number))
        return source

    @contextmanager
    def client(self) -> Iterator["MlflowClient"]:
        """An MLflow client. Errors inside the block are raised as textmill's own."""
        with self._calling(str(self)):
            with _first_connection:
                self._client = self._client or self._connect()
            if not (self.database or self.is_http):
                self._reach_database().close()
            yield self._client

    @contextmanager
    def files(self, uri: str) -> Iterator[Any]:
        """MLflow's artifact repository for `uri`, with errors raised as `client` raises them."""
        with self._calling(str(self) if local_path(uri) else f"{self} (files at {uri})"):
            yield artifact_repository(uri, self.uri)

    @contextmanager
    def _calling(self, place: str) -> Iterator[None]:
        """Silence the libraries' logs in the block, and translate their errors."""
        if self.database is None:
            for variable, value in _REMOTE_DEFAULTS.items():
                os.environ.setdefault(variable, value)
        _filter_library_logs()
        token = _in_store_call.set(True)
        try:
            yield
        except TextmillError:
            raise
        except Exception as error:
            if explained := faults.explain(error, place):
                raise explained from None  # the libraries' messages can quote the password
            raise
        finally:
            _in_store_call.reset(token)

    def _connect(self) -> "MlflowClient":
        from mlflow import MlflowClient
        from sqlalchemy import text

        if self.is_http:
            return MlflowClient(self.uri, self.uri)
        if self.database:
            self.database.create()
            self.database.drop_connections()
            if self.database.is_ours():  # only then may MLflow migrate it
                return MlflowClient(self.uri, self.uri)
        with self._reach_database() as connection:
            if connection.dialect.name == "postgresql":  # the first client creates the tables
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            refuse_migration(connection, str(self))
            return MlflowClient(self.uri, self.uri)

    def _reach_database(self) -> "Connection":
        """A connection to the database server. If it is down, MLflow would wait for minutes."""
        from sqlalchemy.exc import OperationalError
        from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

        return Retrying(
            retry=retry_if_exception_type(OperationalError),
            stop=stop_after_attempt(_CONNECT_ATTEMPTS),
            wait=wait_exponential(0.5),
            reraise=True,
        )(_engine(self.uri).connect)


def local_path(uri: str) -> Path | None:
    """The path that an artifact URI names, or None if it is on a server."""
    if uri.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(uri.removeprefix("file://")))
    return Path(uri) if Path(uri).is_absolute() else None


def every_page(search: Callable[..., Any], *args: Any, **options: Any) -> Iterator[Any]:
    """All the results of one of the client's `search_` methods."""
    token = None
    while True:
        page = search(*args, **options, page_token=token)
        yield from page
        if not (token := page.token):
            return


@cache
def _engine(uri: str) -> "Engine":
    import sqlalchemy

    if uri.startswith("sqlite"):  # a pooled connection would miss a file restored from a backup
        return sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    return sqlalchemy.create_engine(uri, pool_pre_ping=True, pool_size=1)


@cache
def _filter_library_logs() -> None:
    """Drop what the libraries log during our calls, and leave the user's own calls as they are."""
    import mlflow

    def is_users(record: logging.LogRecord) -> bool:
        return not _in_store_call.get()

    for handler in logging.getLogger(mlflow.__name__).handlers:
        handler.addFilter(is_users)
    logging.getLogger("urllib3.connectionpool").addFilter(is_users)

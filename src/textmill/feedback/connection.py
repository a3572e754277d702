"""Opens the label database, and creates its tables on the first write."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import sqlalchemy as sa

from textmill.errors import InputError, TextmillError
from textmill.feedback import tables
from textmill.feedback.location import database_file, database_url
from textmill.store import faults
from textmill.store.connection import Store
from textmill.system.environment import without_secrets

_BUSY_SECONDS = 60
_CREATION_LOCK = 0x6C61_6265  # any number that all of textmill's processes agree on


class Database:
    """The database that holds every model's labels. Threads and processes can share it."""

    def __init__(self, store: Store) -> None:
        url = database_url(store)
        self.file = None if url else database_file(store)
        self.folder = self.file and self.file.parent
        self._shown = without_secrets(url.partition("?")[0]) if url else str(self.file)
        self._engine = _postgres_engine(url) if url else _sqlite_engine(database_file(store))
        self._has_tables = False

    def __str__(self) -> str:
        return self._shown

    def read(self, query: sa.Executable) -> list[sa.RowMapping]:
        """The rows that a query finds. There are none in a database that was never written to."""
        with self._explained():
            if self.file and not self.file.exists():
                return []
            with self._engine.connect() as connection:
                return list(connection.execute(query).mappings()) if self._ready(connection) else []

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """A connection whose changes are all on disk when the block ends, or else none is."""
        with self._explained():
            if self.file and not self.file.exists():
                self.file.parent.mkdir(parents=True, exist_ok=True)
                self.file.touch(0o600)  # SQLite gives its journal the same permissions
                self._has_tables = False
            with self._engine.begin() as connection:
                if self.file:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                if not self._ready(connection):
                    self._create_tables(connection)
                yield connection

    def erase_deleted(self) -> None:
        """Rewrite the database's files, so that they hold no trace of deleted rows."""
        command = "VACUUM" if self.file else f"VACUUM FULL {tables.rows}, {tables.labels}"
        with self._explained(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(command)

    def _ready(self, connection: sa.Connection) -> bool:
        """Whether the tables exist. Refuses those that a later release made."""
        if not self._has_tables and sa.inspect(connection).has_table(tables.schema.name):
            version = connection.scalar(sa.select(tables.schema.c.version))
            if version != tables.SCHEMA_VERSION:
                raise InputError(
                    f"The labels in {self} were stored by a later release of textmill "
                    f"(schema version {version}). Upgrade textmill to use them."
                )
            self._has_tables = True
        return self._has_tables

    def _create_tables(self, connection: sa.Connection) -> None:
        if not self.file:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
        tables.metadata.create_all(connection)
        if connection.scalar(sa.select(tables.schema.c.version)) is None:
            connection.execute(tables.schema.insert().values(version=tables.SCHEMA_VERSION))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TextmillError:
            raise
        except Exception as error:
            if explained := faults.explain(error, str(self)):
                raise explained from None  # the driver's message can quote the password
            raise


@cache
def _postgres_engine(url: str) -> sa.Engine:
    return sa.create_engine(url, pool_pre_ping=True, pool_size=2, hide_parameters=True)


@cache
def _sqlite_engine(file: Path) -> sa.Engine:
    # A pooled connection would miss a file restored from a backup.
    connect = partial(_connect_sqlite, file)
    return sa.create_engine(
        "sqlite://", creator=connect, poolclass=sa.NullPool, hide_parameters=True
    )


def _connect_sqlite(file: Path) -> sqlite3.Connection:
    # With the default rollback journal, a committed label is in this one file, which can be copied.
    connection = sqlite3.connect(f"{file.as_uri()}?mode=rw", _BUSY_SECONDS, uri=True)
    connection.execute("PRAGMA synchronous = EXTRA")  # a commit also survives a power cut
    connection.execute("PRAGMA secure_delete = ON")
    return connection

"""The rows of a SQL query."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import sqlalchemy
from sqlalchemy import exc
from sqlparse import lexer, tokens

from textmill.data.cells import as_text
from textmill.data.sources.context import Reading
from textmill.data.sources.locations import conceal
from textmill.data.tables.frames import column_names, row_frames
from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.system.environment import expand_variables, without_secrets
from textmill.system.postgres import with_driver

# What makes each kind of database refuse every write, even one inside a function.
_READ_ONLY = {"sqlite": "PRAGMA query_only = ON"} | dict.fromkeys(
    ["postgresql", "mysql", "mariadb", "oracle"], "SET TRANSACTION READ ONLY"
)
_FIRST_WORDS = {"SELECT", "WITH", "VALUES", "TABLE"}
_WRITING_WORDS = {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "CREATE", "ALTER", "DROP"}
# Drivers raise the same OperationalError for outages and for mistakes, so we read its text.
_WRONG_LOGIN = re.compile("authentication|access denied|no password|does not exist", re.IGNORECASE)
_TEMPORARY = re.compile("locked|deadlock|timeout|timed out|conflict with recovery", re.IGNORECASE)


def read_query(source: str, query: str, reading: Reading) -> Iterator[pd.DataFrame]:
    """The rows of a query, which runs in a read-only transaction that is never committed."""
    _require_select(query)
    reading.format = "SQL query"
    name = without_secrets(source)
    url = _database_url(source)
    connected = False
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            connected = True
            if read_only := _READ_ONLY.get(engine.dialect.name):
                connection.exec_driver_sql(read_only)
            connection.execution_options(stream_results=True, no_parameters=True)
            result = connection.exec_driver_sql(query)
            names = column_names(list(result.keys()), name, reading)
            rows = enumerate(([as_text(value) for value in row] for row in result), 1)
            yield from row_frames(rows, names, reading.chunk_rows)
    except (exc.SQLAlchemyError, ImportError) as error:
        reason = " ".join(str(getattr(error, "orig", error)).split())
        if url.password:
            reason = reason.replace(url.password, "***")
        kind = _error_type(error, reason, connected)
        raise kind(f"The query on {name} failed: {conceal(reason, source)}") from None


def _require_select(query: str) -> None:
    """Refuse all but one SELECT: a second statement could end the read-only transaction."""
    words = [
        word.upper()
        for kind, word in lexer.tokenize(query)  # type: ignore[no-untyped-call]
        if kind not in tokens.Comment and kind not in tokens.Whitespace and word != "("
    ]
    while words[-1:] == [";"]:
        words.pop()
    if not words or words[0] not in _FIRST_WORDS or ";" in words or _WRITING_WORDS & set(words):
        raise InputError(
            "`query` must be a single SELECT statement that changes nothing. "
            "If a column has a name such as `update`, put the name in quotes."
        )


def _error_type(error: Exception, reason: str, connected: bool) -> type[TextmillError]:
    if not isinstance(error, exc.OperationalError | exc.InterfaceError):
        return InputError
    if connected:
        temporary = error.connection_invalidated or _TEMPORARY.search(reason)
        return UnavailableError if temporary else InputError
    return InputError if _WRONG_LOGIN.search(reason) else UnavailableError


def _database_url(source: str) -> sqlalchemy.URL:
    try:
        url = sqlalchemy.make_url(with_driver(expand_variables(source)))
        if "@" in (url.host or ""):  # the rest of a password, which the driver would print
            raise ValueError
    except (exc.ArgumentError, ValueError):
        raise InputError(
            "With a `query`, the data must be a SQLAlchemy URL, such as "
            "postgresql://user:${PASSWORD}@host/database. In a password, write @ as %40."
        ) from None
    is_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if is_file and not Path(url.database or "").is_file():  # SQLite would create it
        raise InputError(f"No database was found at {without_secrets(source)}.")
    return url

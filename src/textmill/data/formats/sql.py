"""The rows of a SQL query."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import sqlalchemy
from sqlalchemy import exc

from textmill.data.cells import as_text
from textmill.data.sources import conceal
from textmill.data.tables import Reading, column_names, row_frames
from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.system.environment import expand_variables, without_secrets
from textmill.system.postgres import with_driver

# Drivers raise the one OperationalError for outages and for mistakes.
_WRONG_LOGIN = re.compile("authentication|access denied|no password|does not exist", re.IGNORECASE)
_PASSING = re.compile("locked|deadlock|timeout|timed out|conflict with recovery", re.IGNORECASE)


def read_query(source: str, query: str, reading: Reading) -> Iterator[pd.DataFrame]:
    """Run a query as it is written, in a transaction that is never committed."""
    name = without_secrets(source)
    url = _database_url(source)
    connected = False
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            connected = True
            connection.execution_options(stream_results=True, no_parameters=True)
            result = connection.exec_driver_sql(query)
            names = column_names(list(result.keys()), name, reading)
            rows = enumerate(([as_text(value) for value in row] for row in result), 1)
            yield from row_frames(rows, names, reading.chunk_rows)
    except (exc.SQLAlchemyError, ImportError) as error:
        reason = " ".join(str(getattr(error, "orig", error)).split())
        if url.password:
            reason = reason.replace(url.password, "***")
        fault = _fault(error, reason, connected)
        raise fault(f"The query on {name} failed: {conceal(reason, source)}") from None


def _fault(error: Exception, reason: str, connected: bool) -> type[TextmillError]:
    if not isinstance(error, exc.OperationalError | exc.InterfaceError):
        return InputError
    if connected:
        passing = error.connection_invalidated or _PASSING.search(reason)
        return UnavailableError if passing else InputError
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

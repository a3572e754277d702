"""Where the label database is."""

import os
from pathlib import Path

from textmill.errors import InputError
from textmill.store.connection import Store
from textmill.system.environment import without_secrets
from textmill.system.postgres import with_driver

URL_VARIABLE = "TEXTMILL_LABELS_URL"


def database_url(store: Store) -> str | None:
    """The URL of a team's PostgreSQL database, or None if the labels are in `database_file`."""
    url = os.environ.get(URL_VARIABLE, "").strip()
    if url and not url.startswith("postgres"):
        raise InputError(
            f"{URL_VARIABLE} must start with postgresql://, and is {without_secrets(url)!r}. "
            "Unset it to keep the labels in the store."
        )
    url = url or store.uri
    return with_driver(url) if url.startswith("postgres") else None


def database_file(store: Store) -> Path:
    """The SQLite file of labels: beside MLflow's own database, or else in the home folder."""
    return (store.database.folder if store.database else store.home) / "labels.db"

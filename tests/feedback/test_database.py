import sqlite3
import stat
from contextlib import closing

import pytest

from tests.feedback.any_database import AnyDatabase, label, labels_by_id
from textmill.errors import InputError
from textmill.feedback.database import LabelStore


class TestSqlite(AnyDatabase):
    pass


def test_reading_creates_nothing(stored, home):
    assert (stored.current(), stored.revision(), stored.delete(["1"])) == ([], 0, set())
    assert not home.exists()


def test_only_the_owner_can_read_the_labels_and_they_move_with_the_store(stored, home, monkeypatch):
    stored.add([label("1", "card")], "file")
    assert stat.S_IMODE((home / "labels.db").stat().st_mode) == 0o600
    monkeypatch.setenv("TEXTMILL_HOME", str(home.rename(home.with_name("50% moved?"))))
    assert labels_by_id(LabelStore("tickets")) == {"1": ("card",)}


def test_a_later_schema_is_refused(stored, home):
    stored.add([label("1", "card")], "file")
    with closing(sqlite3.connect(home / "labels.db")) as database, database:
        database.execute("UPDATE textmill_label_schema SET version = 2")
    with pytest.raises(InputError, match="later release"):
        LabelStore("tickets").current()

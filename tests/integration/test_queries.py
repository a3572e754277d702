import pytest

from tests.integration.services import Postgres
from textmill.config.reading import ReadOptions
from textmill.data.reading import read_table
from textmill.errors import InputError

pytestmark = pytest.mark.integration


def test_no_query_changes_a_postgres_database():
    with Postgres() as server:
        server.sql(
            "postgres",
            "create table t (text text); insert into t values ('a'), ('b'); create sequence s;"
            "create function purge() returns int as 'delete from t; select 1' language sql",
        )

        def read(query):
            return read_table(server.url("postgres"), ReadOptions(), query=query)

        for query, reason in [
            ("with gone as (delete from t returning *) select * from gone", "single SELECT"),
            ("select 1; commit; truncate t; commit", "single SELECT"),
            ("select purge()", "read-only"),
            ("select nextval('s')", "read-only"),  # a rollback would not undo this one
        ]:
            with pytest.raises(InputError, match=reason):
                read(query)
        assert read("select text from t;")["text"].tolist() == ["a", "b"]
        assert read("select is_called from s")["is_called"].tolist() == ["False"]

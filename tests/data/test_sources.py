import gzip
import json
import os
import socket
import sqlite3
import threading
import time
import traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from textmill.config import limits
from textmill.config.reading import ReadOptions
from textmill.data.formats import json_records, sql
from textmill.data.reading import read_chunks, read_table
from textmill.data.source_info import source_info
from textmill.data.sources import locations
from textmill.data.tables import frames
from textmill.errors import InputError, UnavailableError

CSV = "text,label\na,x\nb,y\n"
OPTIONS = ReadOptions()
SECRET = "s3cr3t-value"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path.split("/")[1]))
        self.end_headers()
        self.wfile.write(gzip.compress(CSV.encode()))

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def dead_port():
    with socket.socket() as held:  # bound, so nobody else's, but not listening
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("create table t (Text, n)")
        connection.executemany("insert into t values (?, ?)", [("5% :off", 3), ("null", None)])
    return f"sqlite:///{tmp_path}/a.db"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)


def assert_fails_discreetly(fault, source, **keywords):
    with pytest.raises(fault) as caught:
        read_table(source, OPTIONS, **keywords)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_url_is_read_and_its_secrets_are_not_kept(site):
    table = read_table(f"{site}/200/${{TOKEN}}/a.csv.gz?key={SECRET}", OPTIONS)
    assert table["text"].tolist() == ["a", "b"]
    assert SECRET not in repr(source_info(table))


@pytest.mark.parametrize(
    ("status", "fault"), [(404, InputError), (429, UnavailableError), (503, UnavailableError)]
)
def test_only_passing_http_faults_are_worth_a_retry(site, status, fault):
    assert_fails_discreetly(fault, f"{site}/{status}/${{TOKEN}}?key={SECRET}")


def test_a_server_that_is_down_is_unavailable(dead_port):
    address = f"user:${{TOKEN}}@127.0.0.1:{dead_port}/data"
    assert_fails_discreetly(UnavailableError, f"http://{address}")
    assert_fails_discreetly(UnavailableError, f"postgresql://{address}", query="select 1")


def test_a_query_is_run_as_written(database):
    query = "select * from t where text like '%:off' or n is null"
    table = read_table(database, OPTIONS, expected=["text"], query=query)
    assert table.to_dict("list") == {"text": ["5% :off", "null"], "n": ["3", ""]}


@pytest.mark.parametrize(
    "query",
    [
        "delete from t returning *",
        "WITH old AS (SELECT 1) DELETE FROM t RETURNING *",
        "with new as (select 1) replace into t values ('a', 1) returning *",
        "/* select */ drop table t",
        "select 1; commit; truncate t",
        "pragma user_version = 7",
    ],
)
def test_a_query_that_would_write_is_refused(database, tmp_path, query):
    before = (tmp_path / "a.db").read_bytes()
    with pytest.raises(InputError, match="single SELECT"):
        read_table(database, OPTIONS, query=query)
    assert (tmp_path / "a.db").read_bytes() == before


def test_sqlite_itself_refuses_a_write_that_the_check_misses(database, monkeypatch):
    monkeypatch.setattr(sql, "_require_select", lambda _: None)
    with pytest.raises(InputError, match="readonly"):
        read_table(database, OPTIONS, query="with a as (select 1) delete from t returning *")


def test_words_in_strings_and_comments_are_not_statements(database):
    query = """-- delete nothing;
        with a as (select replace(text, 'drop; it', '') as "update" from t) select * from a;"""
    assert read_table(database, OPTIONS, query=query)["update"].tolist() == ["5% :off", "null"]


def test_mistakes_in_a_source_are_not_retried(database, tmp_path):
    assert_fails_discreetly(InputError, database, query="select * from missing")
    assert_fails_discreetly(InputError, database)
    assert_fails_discreetly(InputError, "${TOKEN}", query="select 1")
    assert_fails_discreetly(InputError, "nosuch://u:${TOKEN}@host/db", query="select 1")
    assert_fails_discreetly(InputError, f"sqlite:///{tmp_path}/new.db", query="select 1")
    assert_fails_discreetly(InputError, f"{tmp_path}/${{TOKEN}}*.csv")
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.xlsx", "a.parquet"])
def test_the_size_limit_is_on_unpacked_bytes_and_spares_prediction(tmp_path, monkeypatch, name):
    path = tmp_path / name
    frame = pd.DataFrame({"text": ["a" * 2_000] * 100, "label": "x"})
    save = {".xlsx": frame.to_excel, ".parquet": frame.to_parquet}.get(path.suffix, frame.to_csv)
    save(path, index=False)
    monkeypatch.setattr(limits, "MAX_TRAINING_BYTES", 100_000)
    with pytest.raises(InputError, match="limit of 100,000 bytes"):
        read_table(str(path), OPTIONS)
    assert sum(map(len, read_chunks(str(path), OPTIONS))) == 100


def test_a_fresh_file_is_read_once_it_is_whole(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text(CSV[:-3])
    waits = []

    def finish_writing(seconds):
        waits.append(seconds)
        if len(waits) == 1:
            path.write_text(CSV)

    monkeypatch.setattr(time, "sleep", finish_writing)
    assert len(read_table(str(path), OPTIONS, settle=True)) == 2
    assert len(waits) == 2
    os.utime(path, (0, 0))
    read_table(str(path), OPTIONS, settle=True)
    assert len(waits) == 2


def test_a_file_that_keeps_growing_is_unavailable(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text(CSV)
    monkeypatch.setattr(locations, "SETTLE_PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(time, "sleep", lambda _: path.write_text(path.read_text() + "c,z\n"))
    with pytest.raises(UnavailableError, match="still being written"):
        read_table(str(path), OPTIONS, settle=True)


@pytest.mark.parametrize("looked_broken", [False, True])
def test_a_file_that_changes_during_the_read_is_unavailable(tmp_path, looked_broken):
    path = tmp_path / "a.csv"
    path.write_text(CSV)
    os.utime(path, (0, 0))
    with pytest.raises(UnavailableError), locations.settled(str(path)):
        path.write_text(CSV * 2)
        if looked_broken:
            raise InputError("cut short")


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz", "a.jsonl.gz"])
def test_long_repeated_texts_are_refused_early_or_read_in_small_chunks(tmp_path, monkeypatch, name):
    frame, path = pd.DataFrame({"text": ["a " * 5_000, "b " * 5_000] * 300}), tmp_path / name
    if name == "a.jsonl.gz":
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_parquet if name == "a.parquet" else frame.to_csv)(path)
    monkeypatch.setattr(frames, "CHUNK_CHARACTERS", 500_000)
    sizes = [len(chunk) for chunk in read_chunks(str(path), OPTIONS)]
    assert sum(sizes) == 600 and max(sizes) <= 250
    monkeypatch.setattr(limits, "MAX_TRAINING_BYTES", 3_000_000)
    monkeypatch.setattr(frames, "_text_array", lambda *_: pytest.fail("Rows were kept."))
    with pytest.raises(InputError, match="limit of 3,000,000 bytes"):
        read_table(str(path), OPTIONS)


def test_too_many_short_rows_are_refused_before_any_is_parsed(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"\xff\n" * 1_000_000) * 400)
    with pytest.raises(InputError, match="20,000,000 rows"):  # parsing would blame the encoding
        read_table(str(tmp_path / "a.csv.gz"), OPTIONS)


def test_a_json_array_may_be_longer_than_a_line_or_a_block(read, monkeypatch):
    monkeypatch.setattr(json_records, "BLOCK_BYTES", 7)
    monkeypatch.setattr(json_records, "MAX_LINE_CHARACTERS", 100)
    texts = [f"text, ] {n}" * (n % 4) for n in range(50)]
    assert read(json.dumps([{"text": text} for text in texts]), "a.json")["text"].tolist() == texts
    with pytest.raises(InputError, match="over 100 characters"):
        read(json.dumps([{"text": "a" * 500}]), "a.json")

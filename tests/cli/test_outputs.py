"""No command overwrites its inputs, and an output is replaced whole or not at all."""

import io
import os
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.commands import COMMAND, prefect_url, run, run_process
from tests.corpus import corpus
from tests.models_by_hand import fit_model
from tests.store.samples import train
from textmill.cli import main
from textmill.data.output_files import open_output
from textmill.errors import InputError
from textmill.orchestration.launch import run_flow

ROWS = corpus(60)
JOB = """
data: parts/*.csv
test: test.csv
validation: {suites: [suite.json]}
search: {steps: [["stop_words:stop.txt"]], lexicons: [[shared.txt]]}
encoder: ./encoder
drift: {data: new.csv}
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    home = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTMILL_HOME", str(home))
        train(model=fit_model(ROWS.text.tolist(), ROWS.label.tolist()), promote=True)
        yield home


@pytest.fixture(autouse=True)
def folder(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("d.csv", index=False)
    return tmp_path


def assert_refused(file, *arguments):
    before = Path(file).read_bytes()
    output = run(*arguments)
    assert output.status == 2
    assert "would overwrite an input" in output.err
    assert Path(file).read_bytes() == before


@pytest.mark.parametrize("output", ["d.csv", "./sub/../d.csv", "soft.csv", "hard.csv", "up/d.csv"])
@pytest.mark.parametrize("source", ["d.csv", "soft.csv", "d*.csv", "${DATA}", "~/d.csv"])
def test_the_data_is_kept_under_any_name(folder, monkeypatch, source, output):
    monkeypatch.setenv("DATA", "d.csv")
    monkeypatch.setenv("HOME", str(folder))
    Path("sub").mkdir()
    Path("soft.csv").symlink_to("d.csv")
    Path("hard.csv").hardlink_to("d.csv")
    Path("up").symlink_to(folder)
    predict = ["predict", "spam", "--input", source, "--output", output]
    assert_refused("d.csv", *predict)
    assert_refused("d.csv", *predict, "--cluster", "local")
    assert_refused("d.csv", "inspect", source, "--name", "d", "--output", output)
    assert run("init", source, "--name", "d", "--output", output).status == 2


@pytest.mark.parametrize(
    "name",
    [
        *("job.yaml", "parts/a.csv", "test.csv", "suite.json", "stop.txt", "new.csv"),
        *("../lists/shared.txt", "encoder/config.json"),
    ],
)
def test_every_file_of_a_job_is_kept(folder, monkeypatch, name):
    monkeypatch.setenv("TEXTMILL_RESOURCES", str(folder / "lists"))
    for each in ("job/parts", "job/encoder", "lists"):
        Path(each).mkdir(parents=True)
    Path("job", name).write_text("mine")
    Path("job/job.yaml").write_text(JOB)
    assert_refused(f"job/{name}", "inspect", "job/job.yaml", "--output", f"job/{name}")


@pytest.mark.parametrize("url", ["sqlite:///rows.db", "sqlite:///file:rows.db?mode=ro&uri=true"])
def test_a_sqlite_source_is_kept(url):
    with closing(sqlite3.connect("rows.db")) as database:
        ROWS.to_sql("rows", database)
    query = "query=SELECT * FROM rows"
    assert_refused("rows.db", "inspect", url, "--name", "d", "--set", query, "--output", "rows.db")


def test_the_store_is_kept(store):
    Path("linked.csv").symlink_to(store / "mlflow.db")
    manifest = next(store.rglob("manifest.json"))
    for file in (store / "mlflow.db", "linked.csv", manifest):
        assert_refused(file, "inspect", "d.csv", "--output", file)
        assert_refused(file, "predict", "spam", "--input", "d.csv", "--output", file)


def test_a_redirected_file_is_kept():
    before = Path("d.csv").read_bytes()
    with Path("d.csv").open() as given:
        output = run_process("predict", "spam", "--input", "-", "--output", "d.csv", stdin=given)
    assert (output.status, "standard input" in output.err) == (2, True)
    with Path("d.csv").open("a") as appended:
        command = [*COMMAND, "predict", "spam", "--input", "d.csv"]
        assert subprocess.run(command, stdout=appended, timeout=120).returncode == 2
    assert Path("d.csv").read_bytes() == before


def test_the_score_flow_keeps_its_input(monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", prefect_url())
    with pytest.raises(InputError, match="would overwrite an input"):
        run_flow("score", "spam", "*.csv", "d.csv")


@pytest.mark.parametrize("command", [["inspect"], ["predict", "spam", "--input"]])
def test_a_replaced_output_keeps_its_permissions_and_links(command):
    kept = Path("kept.jsonl")
    kept.touch()
    kept.chmod(0o640)
    os.utime(kept, (0, 0))
    Path("out.jsonl").symlink_to(kept)
    assert run(*command, "d.csv", "--output", "out.jsonl").status == 0
    assert Path("out.jsonl").is_symlink()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o640
    assert kept.stat().st_size > 0 < kept.stat().st_mtime


def test_a_private_file_is_private_while_it_is_replaced(folder):
    Path("d.csv").chmod(0o600)
    with open_output(Path("d.csv")):
        assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with open_output(Path("pipe")) as stream:
        stream.write(b"page")
    assert os.read(reader, 10) == b"page"
    os.close(reader)


@pytest.mark.parametrize("through_flow", [False, True])
def test_sigterm_leaves_the_old_output_and_nothing_else(folder, through_flow):
    Path("d.csv").rename("out.xlsx")
    before = Path("out.xlsx").read_bytes()
    command = [*COMMAND, "predict", "spam", "--input", "-", "--output", "out.xlsx"]
    environment = os.environ | {"TMPDIR": str(folder)}
    if through_flow:
        code = "from textmill.orchestration.launch import run_flow as r; r(*sys.argv[1:])"
        command = [sys.executable, "-c", f"import sys; {code}", "score", "spam", "-", "out.xlsx"]
        environment = os.environ | {"PREFECT_API_URL": prefect_url()}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        while not list(folder.glob(".*.part")):  # it then waits for standard input
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) != 0
    assert [file.read_bytes() for file in folder.iterdir()] == [before]


@pytest.mark.parametrize("command", ["predict spam --input", "inspect", "init"])
def test_a_missing_output_folder_is_named(command):
    output = run(*command.split(), "d.csv", "--output", "missing/a.csv")
    assert output.status == 2
    assert "there is no folder missing." in output.err


@pytest.fixture
def in_ascii(monkeypatch):
    """Runs a command whose standard streams are ASCII, and returns what it printed."""

    def call(*arguments, stdin=b""):
        out = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
        monkeypatch.setattr(sys, "stdout", out)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), "ascii"))
        monkeypatch.setattr(sys, "argv", ["textmill", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, out.buffer.getvalue()

    return call


def test_text_that_the_streams_cannot_encode_gives_no_traceback(in_ascii, capsys):
    text = f"{ROWS.text[0].split()[0]}ر"
    status, printed = in_ascii("predict", "spam", "--explain", text)
    assert (status, b"\\u0631" in printed) == (0, True)
    Path("new.csv").write_text(f"text\n{text}\n", encoding="utf-8")
    status, printed = in_ascii("predict", "spam", "--input", "new.csv")
    assert (status, text.encode() in printed) == (0, True), "CSV loses no character"
    assert in_ascii("predict", "spam", stdin=text.encode())[0] == 2
    assert "--encoding" in capsys.readouterr().err

"""Ways to call textmill as its users do."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

from textmill.cli import main
from textmill.orchestration.server import temporary_server

COMMAND = [sys.executable, "-m", "textmill"]


def prefect_url():
    return temporary_server().wait_until_ready()


@dataclass
class Output:
    status: int
    out: str
    err: str

    @property
    def json(self):
        (value,) = self.json_lines
        return value

    @property
    def json_lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.split("\n") if line]


def run(*arguments, stdin=""):
    """The command line in this process, which saves its imports."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    given = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode())), "utf-8")
    status = 0
    with (
        patch.multiple(sys, argv=["textmill", *map(str, arguments)], stdin=given),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as ended:
            status = ended.code or 0
    out.flush()
    return Output(status, out.buffer.getvalue().decode(), err.getvalue())


def run_process(*arguments, **options):
    """The command line in a process of its own."""
    ended = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    return Output(ended.returncode, ended.stdout, ended.stderr)

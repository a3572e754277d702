"""Runs TensorFlow in a process of its own.

That keeps its logging off the terminal, gives its memory back and lets it be stopped at once.
`multiprocessing` would not do: a fork hangs, and a spawn runs the user's script again.
"""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from textmill.errors import TextmillError
from textmill.system.environment import cores

_COMMAND = (sys.executable, "-P", "-c", f"import {__name__} as child; child.serve()")
# Left unset, these pools get a thread for each core of the host, whatever a container's quota.
_THREAD_COUNTS = (
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
)


@contextmanager
def run_in_child(target: str, *arguments: Any) -> Iterator[Iterator[Any]]:
    """Run the generator `module:function` in a new process, and iterate over what it yields."""
    environment = dict.fromkeys(_THREAD_COUNTS, str(cores()))
    environment |= {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_FORCE_GPU_ALLOW_GROWTH": "true", **os.environ}
    environment |= {"KERAS_BACKEND": "tensorflow", "PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, stderr=log, env=environment)
        try:
            yield _results(child, (target, arguments), log)
        finally:
            child.kill()
            child.communicate()


def _results(child: subprocess.Popen[bytes], request: Any, log: IO[bytes]) -> Iterator[Any]:
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):  # the child has ended
        _send(request, child.stdin)
        while not isinstance(message := pickle.load(child.stdout), TextmillError):
            yield message
        raise message
    if (status := child.wait()) < 0:
        raise TextmillError(f"TensorFlow was ended by signal {-status}. Did memory run out?")
    if status:
        log.seek(0)
        raise TextmillError(f"TensorFlow failed:\n{log.read()[-2000:].decode(errors='replace')}")


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve() -> None:
    """The child process's main function: read the request, and send back each result."""
    to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the libraries print goes to the log
    with suppress(OSError):  # Linux: if memory runs out, end this process and spare the run
        Path("/proc/self/oom_score_adj").write_text("1000")
    target, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    module, function = target.split(":")
    try:
        for result in getattr(importlib.import_module(module), function)(*arguments):
            _send(result, to_parent)
    except TextmillError as error:
        _send(error, to_parent)
    os._exit(0)  # TensorFlow takes a second to tidy up


def _end_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes, even by `kill -9`
    os._exit(1)

"""Runs TensorFlow in a process of its own.

That keeps its logging off the terminal, gives its memory back and lets it be stopped at once.
`multiprocessing` would not do: a fork hangs, and a spawn runs the user's script again.
"""

import importlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from textmill.errors import TextmillError

_COMMAND = (sys.executable, "-P", "-c", f"import {__name__} as child; child.serve()")


def call_in_child(target: str, *arguments: Any, callback: Callable[..., Any] | None = None) -> Any:
    """Call `module:function` in a new process, which is gone when this returns or raises.

    A `callback` is passed as the function's last argument. It runs here, in the caller's thread.
    """
    environment = {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_FORCE_GPU_ALLOW_GROWTH": "true", **os.environ}
    environment |= {"KERAS_BACKEND": "tensorflow", "PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, stderr=log, env=environment)
        assert child.stdin and child.stdout
        try:
            reply: Any = (target, arguments, callback is not None)
            while True:
                match _exchange(reply, child.stdin, child.stdout):
                    case "call", values if callback:
                        reply = callback(*values)
                    case "return", result:
                        return result
                    case "raise", error:
                        raise error
                    case _:
                        raise TextmillError(_last_words(child.wait(), log))
        finally:
            child.kill()
            child.communicate()


def _exchange(message: Any, to_child: IO[bytes], from_child: IO[bytes]) -> Any:
    """The child's answer, or None if it has died."""
    with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
        _send(message, to_child)
        return pickle.load(from_child)
    return None


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _last_words(status: int, log: IO[bytes]) -> str:
    if status < 0:
        return f"TensorFlow was stopped by signal {-status}. It may have run out of memory."
    log.seek(0)
    return f"TensorFlow failed:\n{log.read()[-2000:].decode(errors='replace')}"


def serve() -> None:
    """The child's side: answer one call."""
    to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the libraries print goes to the log
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            with os.fdopen(os.dup(0), "rb") as from_parent:
                while True:
                    inbox.put(pickle.load(from_parent))
        finally:
            os._exit(1)  # the parent is gone, so no one wants the result

    def callback(*values: Any) -> Any:
        _send(("call", values), to_parent)
        return inbox.get()

    threading.Thread(target=listen, daemon=True).start()
    target, arguments, calls_back = inbox.get()
    module, name = target.split(":")
    function = getattr(importlib.import_module(module), name)
    try:
        result = function(*arguments, callback) if calls_back else function(*arguments)
        _send(("return", result), to_parent)
    except TextmillError as error:
        _send(("raise", error), to_parent)

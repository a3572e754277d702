"""The `textmill` command, but a scheduled run meets the accident that the file `accident` names."""

import os
import resource
import signal
import time
from pathlib import Path
from pkgutil import resolve_name


def prepare(note):
    """`kill`, `hang` or `fill` (the disk), then the function after whose first call it happens."""
    accident, target = note.read_text().split()
    place, _, name = f"textmill.{target}".rpartition(".")
    owner = resolve_name(place)
    function = getattr(owner, name)

    def wrapped(*arguments, **options):
        result = function(*arguments, **options)
        note.unlink(missing_ok=True)
        if accident == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        elif accident == "hang":
            time.sleep(600)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        return result

    setattr(owner, name, wrapped)


if __name__ == "__main__":
    from textmill.cli import main

    main()
elif Path("accident").exists():  # multiprocessing imports this script again in each run's process
    prepare(Path("accident"))

"""The `textmill` command, but a run meets the accident that the file `accident` names.

That is `kill`, `hang` or `fill` (the disk), and the stage after whose first call it happens.
"""

import os
import resource
import signal
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

COMMAND = [sys.executable, "-P", __file__]
STAGES = [
    "tasks.data.read",
    "tasks.data.check",
    "tasks.data.hold_out",
    "store.tracking.Run.log_trial",  # the search
    "tasks.promotion.evaluate",
    "parts.save",  # some of the model's files
    "tasks.promotion.register",
    "store.registry.Registry._set_history",  # inside the promotion
    "store.registry.Registry.promote",
    "tasks.promotion.judge",
]


def watch(stage):
    place, _, name = f"textmill.{stage}".rpartition(".")
    owner, note = resolve_name(place), Path("accident")
    function = getattr(owner, name)

    def watched(*arguments, **options):
        result = function(*arguments, **options)
        accident, _, where = (note.read_text() if note.exists() else "").partition(" ")
        if where == stage:
            note.unlink()
            if accident == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            elif accident == "hang":
                time.sleep(600)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        return result

    setattr(owner, name, watched)


if __name__ == "__main__":
    from textmill.cli import main

    if sys.argv[1] == "train":
        watch("store.tracking.Run.log_trial")
    if spare := os.environ.get("SPARE_SECONDS"):
        resolve_name("textmill.orchestration.scheduler")._SPARE_SECONDS = float(spare)
    main()
elif __name__ == "__mp_main__":  # multiprocessing imports this script again in each run's process
    for each in STAGES:
        watch(each)

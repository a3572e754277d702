"""`textmill label`. It is apart from the command's flags because it imports pandas."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from textmill.annotation.chooser import Chooser, next_tasks
from textmill.annotation.features import ENCODING_SECONDS, load_encoder
from textmill.annotation.known import KnownLabels
from textmill.annotation.learner import Learner
from textmill.annotation.pool import Pool, Task
from textmill.annotation.review import open_doubts
from textmill.annotation.session import Session
from textmill.annotation.sheet import check_no_work_is_lost, write_sheet
from textmill.annotation.sources import Project, open_pool
from textmill.api import open_registry, store_files
from textmill.cli.tables import show_json
from textmill.config.job import Job
from textmill.config.loading import load_job
from textmill.data.output_files import check_output, job_files
from textmill.neural.encoder import Encoder
from textmill.system.terminal import messages, note, show, tell


@dataclass(frozen=True)
class Request:
    """What the user asked to label."""

    name: str
    source: str  # blank for the prediction log or, with `doubts`, for the last training's data
    overrides: Mapping[str, Any]
    doubts: bool
    may_encode: bool

    def job(self, project: Project) -> Job:
        if self.doubts and project.last_job:  # its split decides which rows are held out
            data = {"data": self.source, "query": None} if self.source else {}
            return load_job("", {**project.last_job.model_dump(), **data, **self.overrides})
        return project.job(self.source, self.overrides)

    def open(self, project: Project, job: Job) -> tuple[Pool, KnownLabels]:
        if self.doubts:
            return open_doubts(project, job, partial(self.encoder, job))
        return open_pool(project, job)

    def encoder(self, job: Job, texts: list[str]) -> Encoder | None:
        return load_encoder(texts, job.encoder) if self.may_encode else None


def serve_page(request: Request, host: str, port: int, allow_no_key: bool) -> None:
    from textmill.annotation.app import open_port

    with open_port(host, port, allow_no_key=allow_no_key) as (address, serve):
        project = Project.open(request.name, open_registry())
        job = request.job(project)
        pool, known = request.open(project, job)
        if not pool.keys:
            show("No label looks wrong.")
            return
        learner, before = Learner(pool, known), known.count
        encoder = partial(request.encoder, job, pool.texts)
        with nullcontext() if request.doubts else learner.running(encoder):
            what = "Labels that look wrong" if request.doubts else "Texts to label"
            show(f"{what}: {len(pool.keys):,}. The page is at {address}")
            tell("Each label is saved at once. Ctrl-C stops the page.")
            serve(Session(pool, known, learner))
        if (stored := known.count - before) > 0:
            show(f"New labels: {stored:,}. `textmill train DATA --name {job.name}` learns them.")


def write_rows(request: Request, count: int | None, output: Path, as_json: bool) -> None:
    project = Project.open(request.name, open_registry())
    job = request.job(project)
    jobs = [job, *filter(None, [project.last_job])]
    inputs = [file for each in jobs if each.data for file in job_files(each, each.data)]
    check_output(
        output, [*inputs, *project.labels.logs().paths, *store_files(project.registry.store)]
    )
    check_no_work_is_lost(output, project.labels)
    pool, known = request.open(project, job)
    if request.doubts or not count:
        tasks = [pool.task(n) for n in range(len(pool.keys))][:count]
    else:
        tasks = _choose(pool, known, request.encoder(job, pool.texts), count)
    write_sheet(tasks, known, output)
    sampled = sum(task.reason == "sampled" for task in tasks)
    if as_json:
        show_json({"name": job.name, "output": str(output), "rows": len(tasks), "sampled": sampled})
    elif not tasks:
        show(f"No label looks wrong. {output} has no rows.")
    else:
        what = "Labels that look wrong" if request.doubts else "Rows to label"
        random = f" ({sampled:,} drawn at random)" if sampled else ""
        show(f"{what}: {len(tasks):,}{random}, in {output}.")
        show(f"Fill in its `label` column, and then run: textmill feedback {job.name} {output}")


def _choose(pool: Pool, known: KnownLabels, encoder: Encoder | None, count: int) -> list[Task]:
    snapshot = known.snapshot()
    chooser, deadline = Chooser(pool, snapshot), time.monotonic() + ENCODING_SECONDS
    with messages().status("Encoding the texts") as status:
        for share in chooser.encode(encoder) if encoder else ():
            status.update(f"Encoding the texts: {share:.0%}")
            if share < 1 and time.monotonic() > deadline:
                note(f"{share:.0%} of the texts are encoded. The next run goes on from there.")
                break
    return next_tasks(pool, chooser, snapshot, count, known.count)

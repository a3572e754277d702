"""Scoring a file with a registered model."""

from functools import partial
from pathlib import Path

from textmill.api import model_files
from textmill.config.reading import ReadOptions
from textmill.data.output_files import check_output, source_files
from textmill.data.writing import write_chunks
from textmill.distributed.cluster import open_workers
from textmill.exporting.folder import Export
from textmill.models.batch_scoring import FileScorer, is_nested
from textmill.store.registry import Registry, Version
from textmill.system.terminal import tell
from textmill.tasks.step import step
from textmill.training.workers import map_in_order


@step("find the model", retry=True)
def resolve(models: Registry | Export, reference: str) -> Version:
    return models.resolve(reference)


@step("score", retry=True)
def score_file(
    models: Registry | Export,
    version: Version,
    source: str,
    output: str,
    options: ReadOptions,
    cluster: str | None,
    explain: bool,
) -> int:
    """Write the source's rows and their answers to `output`. Returns the number of rows."""
    check_output(Path(output), [*source_files(source), *model_files(models)])
    scorer = FileScorer(models.load(version), options, explain)
    score = partial(scorer.scored, nested=is_nested(output))
    chunks = scorer.chunks(source, tell)
    if not cluster:  # one chunk already uses every core
        return write_chunks(map(score, chunks), Path(output))
    with open_workers(cluster) as workers:
        workers.share(scorer)
        return write_chunks(map_in_order(workers, score, chunks), Path(output))

"""Scoring a file with a registered model."""

from pathlib import Path

from textmill.batch_scoring import FileScorer, is_nested
from textmill.config.reading import ReadOptions
from textmill.data.writing import write_chunks
from textmill.store.registry import Registry, Version
from textmill.tasks.step import step
from textmill.terminal import tell


@step("find the model", retry=True)
def resolve(reference: str) -> Version:
    return Registry().resolve(reference)


@step("score", retry=True)
def score_file(version: Version, source: str, output: str, options: ReadOptions) -> int:
    scorer = FileScorer(Registry().load(version), options)
    scored = (scorer.scored(each, nested=is_nested(output)) for each in scorer.chunks(source, tell))
    return write_chunks(scored, Path(output))

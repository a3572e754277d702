"""Batch scoring."""

from prefect import flow

from textmill.api import open_registry
from textmill.config.reading import ReadOptions
from textmill.tasks import scoring


@flow(name="score", flow_run_name="{model}", persist_result=False)
def score(
    model: str,
    source: str,
    output: str,
    options: ReadOptions | None = None,
    cluster: str | None = None,
    explain: bool = False,
) -> int:
    """Score `source` with one version of `model`. `output` is replaced only on success."""
    registry = open_registry()
    version = scoring.resolve(registry, model)
    return scoring.score_file(
        registry, version, source, output, options or ReadOptions(), cluster, explain
    )

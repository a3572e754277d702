"""Batch scoring."""

from prefect import flow

from textmill.config.reading import ReadOptions
from textmill.exporting.folder import find_source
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
    models = find_source(model)
    version = scoring.resolve(models, model)
    return scoring.score_file(
        models, version, source, output, options or ReadOptions(), cluster, explain
    )

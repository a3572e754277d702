"""Runs a Great Expectations suite from a JSON file on a table."""

import json
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig

from textmill.data.findings import Check, Consequence
from textmill.errors import InputError


class Result(NamedTuple):
    """The outcome of one expectation."""

    check: Check
    failing_rows: list[int]  # positions, for an expectation that judges row by row


def built_in(name: str) -> Path:
    """The file of a suite that comes with textmill."""
    return Path(__file__).with_name(f"{name}.json")


def run_suite(
    path: Path,
    table: pd.DataFrame,
    parameters: Mapping[str, Any] = {},
    *,
    skip_absent: bool = False,
) -> list[Result]:
    """The result of each expectation in the suite at `path`.

    An expectation's `meta.consequence` says what its failure leads to. By default, failing rows are
    set aside, and a failure of the whole table stops the run. `meta.failure` is the message to
    show, in which `$found` is the observed value and `$NAME` is one of the `parameters`.

    With `skip_absent`, expectations on columns that the table lacks are skipped.
    """
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    try:
        expectations = json.loads(path.read_bytes())["expectations"]
        if skip_absent:
            expectations = [each for each in expectations if each["kwargs"]["column"] in table]
        suite = gx.ExpectationSuite(path.stem, expectations=expectations)
    except Exception as error:  # it raises many kinds, with no base class in common
        raise InputError(f"{path} is not a Great Expectations suite in JSON: {error}") from error
    asset = context.data_sources.add_pandas("job").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch(
        {"dataframe": table.reset_index(drop=True)}
    )
    outcome = batch.validate(
        suite, result_format="COMPLETE", expectation_parameters=dict(parameters)
    )
    figures = {
        name: f"{value:,}" if isinstance(value, int) else str(value)
        for name, value in parameters.items()
    }
    return [_result(each, table, path, figures) for each in outcome.results]


def _result(result: Any, table: pd.DataFrame, path: Path, figures: dict[str, str]) -> Result:
    config, found = result.expectation_config, result.result
    column = config.kwargs.get("column")
    description = config.description or config.type + (f" ({column})" if column else "")
    description = Template(description).safe_substitute(figures)
    if not found and not result.success:
        raise InputError(f"{path}: {description} could not be run. Is its column in the data?")
    by_row = "unexpected_index_list" in found
    consequence: Consequence = config.meta.get("consequence", "set_aside" if by_row else "stop")
    if not by_row:
        observed = str(found.get("observed_value"))[:200]
    elif len(table) == 1:  # a table of statistics, where the value itself is of interest
        observed = str(table[column].iloc[0])
    else:
        observed = f"{found['unexpected_count']:,} of {found['element_count']:,} fail"
    failure = Template(config.meta.get("failure", "")).safe_substitute(figures, found=observed)
    rows = [] if result.success or not by_row else list(found["unexpected_index_list"])
    return Result(Check(description, bool(result.success), observed, consequence, failure), rows)

"""The report on a table, before any training."""

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from textmill.arrays import Indicators
from textmill.config.reading import ReadOptions
from textmill.data.column_names import match_column
from textmill.data.dataset import Dataset
from textmill.data.findings import Validation
from textmill.reports.columns import Column, describe_column
from textmill.reports.contents import Words, count_words, label_overlap, label_shares, repeats
from textmill.reports.relations import relate
from textmill.reports.rendering import render
from textmill.reports.sampling import sample_rows

_MOST_ROWS = 50_000
_MOST_CELLS = 2_000_000
_MOST_COLUMNS = 200


def data_report(
    *,
    name: str,
    table: pd.DataFrame,
    data: Dataset | None,
    validation: Validation,
    options: ReadOptions,
) -> str:
    """The report as HTML. `table` is everything as read, and `data` its usable labelled rows."""
    data = data or None
    names = list(table.columns[:_MOST_COLUMNS]) if len(table) else []
    sample = table.iloc[sample_rows(len(table), min(_MOST_ROWS, _MOST_CELLS // max(len(names), 1)))]
    columns = [describe_column(sample[name], data, options) for name in names]
    measures = pd.DataFrame({k: v for column in columns for k, v in column.measures.items()})
    classes, targets = _labels_of(sample, data)
    return render(
        "data.html",
        name=name,
        table=table,
        data=data,
        validation=validation,
        sampled_rows=len(sample),
        columns=columns,
        shares=label_shares(data) if data else None,
        overlap=label_overlap(classes, targets) if data and data.multilabel and classes else None,
        words=_words(sample, columns, data),
        repeats=repeats(data) if data else None,
        relations=None if measures.empty else relate(measures, classes, targets),
    )


def _labels_of(sample: pd.DataFrame, data: Dataset | None) -> tuple[list[str], Indicators]:
    """The classes, and the sample's targets. A row that is not in `data` has no class."""
    if data is None:
        return [], np.zeros((len(sample), 0), bool)
    # Several files repeat row numbers, so a row is known by its number and its label's cells.
    sources = [match_column(name, sample.columns) for name in data.labelling.sources]
    rows = np.flatnonzero(data.table.index.isin(sample.index))
    known, wanted = (
        hash_pandas_object(each).to_numpy()
        for each in (data.table[sources].iloc[rows], sample[sources])
    )
    known, firsts = np.unique(known, return_index=True)
    found = pd.Index(known).get_indexer(pd.Index(wanted))
    targets = np.zeros((len(sample), len(data.classes)), bool)
    targets[found >= 0] = data.targets[rows[firsts[found[found >= 0]]]]
    return data.classes, targets


def _words(sample: pd.DataFrame, columns: list[Column], data: Dataset | None) -> Words | None:
    if data is not None:
        data = data[sample_rows(len(data), len(sample))]
        return count_words(data.batch.texts, data)
    prose = [column.name for column in columns if column.kind == "text"]
    return count_words(sample[prose[0]].tolist(), None) if prose else None

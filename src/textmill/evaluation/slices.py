"""Scores for each group of rows, where a group is the rows that share a value in a column."""

from collections import defaultdict

import numpy as np
import pandas as pd

from textmill.arrays import Rows
from textmill.data.columns import infer_kind, parse_cells


def group_rows(table: pd.DataFrame, column: str) -> dict[str, Rows]:
    """The positions of the rows that have each value of a column, largest group first.

    Blank cells form the group "". If the column holds lists, a row is in the group of each item.
    """
    cells = table[column].tolist()
    if infer_kind(column, cells) == "list":
        values = [set(items) or {""} for items in parse_cells(column, cells, "list", None)]
    else:
        values = [{cell.strip()} for cell in cells]
    groups = defaultdict(list)
    for row, each in enumerate(values):
        for value in each:
            groups[value].append(row)
    ordered = sorted(groups, key=lambda value: (-len(groups[value]), value))
    return {value: np.array(groups[value]) for value in ordered}


def describe_group(column: str, value: str) -> str:
    """A group's name in a sentence: `language = 'de'`, or `language is blank`."""
    return f"{column} = {value[:60]!r}" if value else f"{column} is blank"

"""spaCy's text categories, `cats`: in JSON Lines, in (text, annotations) pairs, or in v2's JSON."""

import pandas as pd

from textmill.data.cells import cell_value
from textmill.data.exports.annotations import objects_in, without
from textmill.data.sources.context import Reading
from textmill.data.tables.nested import fields_of, with_columns

NAME = "spaCy"


def recognises(table: pd.DataFrame) -> bool:
    """Whether the rows have `cats`, at the top or inside the pairs or paragraphs."""
    if "text" in table:
        is_cats = "cats" in table and table["cats"].str.startswith(("{", "[")).any()
        return bool(is_cats) and "label" not in table
    column = "2" if list(table.columns) == ["1", "2"] else "paragraphs"
    return column in table and bool(table[column].head(20).str.contains(r'"cats": [\[{]').any())


def convert(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The texts, each with its object of scores as the label."""
    if "paragraphs" in table:
        table = _paragraph_rows(table)
    elif "text" not in table:
        cats = fields_of(table, "2").get("2.cats", [""] * len(table))
        table = with_columns(table.rename(columns={"1": "text"})[["text"]], {"cats": cats})
    if reading.for_prediction:
        return table
    return without(table.assign(label=table["cats"].replace("{}", "")), ["cats"], reading)


def _paragraph_rows(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each paragraph of each document."""
    documents = [objects_in(cell_value(cell)) for cell in table["paragraphs"].tolist()]
    positions = [at for at, paragraphs in enumerate(documents) for _ in paragraphs]
    paragraphs = [paragraph for document in documents for paragraph in document]
    cats = [
        {str(cat.get("label")): cat.get("value") for cat in objects_in(paragraph.get("cats"))}
        for paragraph in paragraphs
    ]
    texts = [paragraph.get("raw") for paragraph in paragraphs]
    rows = table.iloc[positions].drop(columns="paragraphs")
    return with_columns(rows, {"text": texts, "cats": cats})

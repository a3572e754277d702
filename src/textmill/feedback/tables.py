"""The tables of the label database. Their names have a prefix, as MLflow's may lie beside them."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    Float,
    Index,
    Integer,
    MetaData,
    RowMapping,
    Table,
    Text,
    TypeDecorator,
)

from textmill.data.cells import as_text
from textmill.feedback.records import NewLabel, Prediction, Row, StoredLabel, json_cell

SCHEMA_VERSION = 1
metadata = MetaData()


class UtcTime(TypeDecorator[datetime]):
    """A time that is stored in UTC, and read with that zone. SQLite itself keeps none."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


schema = Table("textmill_label_schema", metadata, Column("version", Integer, nullable=False))

models = Table(
    "textmill_label_models",
    metadata,
    Column("model", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),  # grows with every change
    Column("classes", JSON, nullable=False),  # each name with its description
    Column("multilabel", Boolean, nullable=False, default=False),
    Column("text_columns", JSON, nullable=False, default=[]),
    Column("logs", JSON, nullable=False, default={}),  # see `LabelStore.add_log`
)

rows = Table(
    "textmill_label_rows",
    metadata,
    Column("model", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("cells", JSON, nullable=False),
    Column("text_columns", JSON, nullable=False),
    Column("origin", Text, nullable=False),
    # What the server answered. All are null unless the row came from the prediction log.
    Column("predicted_at", UtcTime),
    Column("version", Integer),
    Column("predicted", JSON),
    Column("confidence", Float),
    Column("withheld", Boolean),
    Column("marked", Boolean),
)

labels = Table(
    "textmill_labels",
    metadata,
    Column("model", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("time", UtcTime, nullable=False),
    Column("source", Text, nullable=False),
    Index("textmill_labels_of_row", "model", "id", "number"),
)

# How many answers were marked for checking. The counts outlast the log's files.
marks = Table(
    "textmill_label_marks",
    metadata,
    Column("model", Text, primary_key=True),
    Column("file", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("answers", Integer, nullable=False),
)


def row_values(label: NewLabel) -> dict[str, object]:
    """The record for `rows`."""
    row, prediction = label.row, label.prediction
    return {
        "id": row.id,
        "cells": {name: json_cell(cell) for name, cell in row.cells.items()},
        "text_columns": list(row.text_columns),
        "origin": label.origin,
        "predicted_at": prediction and prediction.time,
        "version": prediction and prediction.version,
        "predicted": prediction and prediction.labels,
        "confidence": prediction and prediction.confidence,
        "withheld": prediction and prediction.withheld,
        "marked": prediction and prediction.check,
    }


def stored_label(found: RowMapping) -> StoredLabel:
    """The label in a record of `labels` joined with `rows`."""
    prediction = None
    if found["predicted_at"]:
        prediction = Prediction(
            found["predicted_at"],
            found["version"],
            tuple(found["predicted"]),
            found["confidence"],
            found["withheld"],
            found["marked"],
        )
    return StoredLabel(
        Row(
            found["id"],
            {name: as_text(cell) for name, cell in found["cells"].items()},
            found["text_columns"],
        ),
        tuple(found["labels"]),
        found["origin"],
        prediction,
        number=found["number"],
        time=found["time"],
        source=found["source"],
    )

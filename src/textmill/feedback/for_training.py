"""Gives a training run the labels and classes that are stored for its model."""

from textmill.data.stored_labels import StoredLabels
from textmill.feedback.database import LabelStore
from textmill.feedback.origins import current_labels
from textmill.store.connection import Store


def read_stored_labels(name: str, store: Store | None = None) -> StoredLabels:
    """All that is stored for the name. It is empty if there is no label database."""
    database = LabelStore(name, store)
    labels = current_labels(database)
    text = database.text_columns() or (labels[0].row.text_columns if labels else [])
    return StoredLabels(labels, database.classes(), database.is_multilabel(), text)

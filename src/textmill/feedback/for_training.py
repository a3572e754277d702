"""Gives a training run the labels and classes that are stored for its model."""

from textmill.data.stored_labels import StoredLabels
from textmill.feedback.database import LabelStore
from textmill.feedback.origins import current_labels
from textmill.store.connection import Store


def read_stored_labels(name: str, store: Store | None = None) -> StoredLabels:
    """All that is stored for the name. It is empty if there is no label database."""
    database = LabelStore(name, store)
    return StoredLabels(current_labels(database), database.classes(), database.is_multilabel())

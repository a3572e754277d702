"""From the cells of label columns to each row's classes."""

from textmill.data.labels.labelling import Labelling, Labels, LabelSet, find_class, indicators

__all__ = ["LabelSet", "Labelling", "Labels", "find_class", "indicators"]

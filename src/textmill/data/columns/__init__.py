"""Feature columns: their kinds, and the numbers, dates and lists in their cells."""

from textmill.data.columns.kinds import infer_kind, parse_cells, parse_column

__all__ = ["infer_kind", "parse_cells", "parse_column"]

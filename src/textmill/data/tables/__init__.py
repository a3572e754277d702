"""From rows of cells to a table: its header, the rows that are data, and nested fields."""

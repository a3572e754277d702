"""Feature blocks, which turn rows into the columns of a matrix."""

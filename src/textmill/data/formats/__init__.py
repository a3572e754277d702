"""One module for each file format. All of them give the same kind of table."""

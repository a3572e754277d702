"""Finding and opening the files of a source: a path, a glob, a folder, a zip archive or a URL."""

from textmill.data.sources.locations import locate

__all__ = ["locate"]

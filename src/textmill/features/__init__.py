"""Feature blocks. Importing a block's module here is what lets a saved model name it."""

from textmill.features import columns, length, lexicon, ngrams, reduction, vectors

__all__ = ["columns", "length", "lexicon", "ngrams", "reduction", "vectors"]

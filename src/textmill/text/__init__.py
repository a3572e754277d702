"""Text steps: named ways to clean a text, run in order by a chain."""

from textmill.text.catalogue import build_chain
from textmill.text.chain import Chain

__all__ = ["Chain", "build_chain"]

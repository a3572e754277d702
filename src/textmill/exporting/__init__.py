"""Exports: folders that hold one model and its card, and are used with no store."""

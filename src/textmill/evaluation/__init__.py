"""Scores, the gate and drift."""

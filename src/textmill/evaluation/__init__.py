"""Metrics and their intervals, and the fitting of a model's decision rule."""

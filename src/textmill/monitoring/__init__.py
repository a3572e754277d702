"""Watching a model after training: drift, stale data and webhook alarms."""

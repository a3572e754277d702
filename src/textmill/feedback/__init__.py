"""Stores the labels that people give, and matches them with rows of the prediction log.

`database` imports SQLAlchemy, so code that only predicts must import it inside a function.
"""

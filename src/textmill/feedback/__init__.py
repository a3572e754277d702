"""The labels that people give after a model exists, or before: where they are kept, and how they
find their rows in the prediction log.

`database` imports SQLAlchemy, so code that only predicts must import it inside a function.
"""

"""The Prefect server that flows run on, and the schedule."""

"""The search for the best candidate, and the final fit."""

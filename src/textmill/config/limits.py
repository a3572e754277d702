"""The stated limits. Past one, textmill refuses at once and says so."""

MAX_TEXT_CHARACTERS = 2_000_000
MAX_LABEL_CHARACTERS = 500
MAX_CLASSES = 2_000
MAX_TRAINING_BYTES = 2 * 1024**3  # once unpacked; `predict` streams, and has no such limit
MAX_REQUEST_BYTES = 16 * 1024**2
MAX_REQUEST_ROWS = 10_000

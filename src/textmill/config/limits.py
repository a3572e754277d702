"""The stated limits. Past one, textmill refuses at once and says so."""

MAX_TEXT_CHARACTERS = 2_000_000
MAX_LINE_CHARACTERS = 16 * MAX_TEXT_CHARACTERS
MAX_LABEL_CHARACTERS = 500
MAX_CLASSES = 2_000
MAX_UNLABELLED_ROWS = 200_000  # of one `unlabelled` file; past it, a random sample is used
# `predict` reads a chunk at a time, so these two do not apply to it.
MAX_TRAINING_BYTES = 2 * 1024**3  # once unpacked
MAX_TRAINING_ROWS = 20_000_000
MAX_REQUEST_BYTES = 16 * 1024**2
MAX_REQUEST_ROWS = 10_000

# How much of a prediction log is kept, unless `serve` is told otherwise.
LOG_DAYS = 90
LOG_MEBIBYTES = 10_000
MAX_LOG_MEBIBYTES = 300_000  # its index reaches 4 GiB into each of a hundred files

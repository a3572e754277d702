"""The columns of a file that `label` or `feedback` writes, and that `feedback` takes back."""

PREFIX = "textmill:"
LABEL = "label"  # blank until someone fills it in
ID = f"{PREFIX}id"
ORIGIN = f"{PREFIX}origin"
SOURCE = f"{PREFIX}source"
TIME = f"{PREFIX}labelled_at"
SUGGESTION = f"{PREFIX}suggestion"
CURRENT = f"{PREFIX}current"  # the label that is in doubt

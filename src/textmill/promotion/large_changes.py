"""The changes to a champion's data that are too large to go ahead without a person."""

from textmill.promotion.changes import Changes

FEWEST_CHANGED_ROWS = 5
_MOST_RELABELLED = 0.05
_MOST_REMOVED = 0.25
_FEWEST_LOST_LABELS = 20  # people delete a few stored labels, but more may mean a lost database
# A small class can lose a quarter of its rows by chance when old rows are dropped.
_SMALL_CLASS, _MOST_REMOVED_FROM_SMALL_CLASS = 100, 0.5


def lost_classes(changes: Changes) -> list[str]:
    """A sentence for each class that the champion had really learned, and that is gone."""
    return [
        f"The class {label!r} is gone."
        for label in changes.lost_classes
        if (had := changes.classes.get(label)) and had.rows >= 2 and had.recall >= 0.5
    ]


def changed_rows(changes: Changes) -> list[str]:
    """A sentence for each large loss or relabelling, in one class or over all of them."""

    def is_large(changed: int, rows: int, most: float) -> bool:
        return changed >= FEWEST_CHANGED_ROWS and changed > most * rows

    if changes.stored_removed >= max(_FEWEST_LOST_LABELS, _MOST_REMOVED * changes.stored):
        return [
            f"{changes.stored_removed:,} of the {changes.stored:,} stored labels that the champion "
            "learned from are gone."
        ]
    classes = changes.classes
    rows = sum(each.rows for each in classes.values())
    removed = sum(each.removed for each in classes.values())
    relabelled = sum(each.relabelled for each in classes.values())
    if is_large(removed, rows, _MOST_REMOVED):
        return [f"{changes.removed:,} of the champion's texts are gone or have been edited."]
    found = []
    for label, each in classes.items():
        most = _MOST_REMOVED_FROM_SMALL_CLASS if each.rows < _SMALL_CLASS else _MOST_REMOVED
        if is_large(each.removed, each.rows, most):
            share = each.removed / each.rows
            found.append(f"{share:.0%} of the known texts of {label!r} are gone or were edited.")
        if is_large(each.relabelled, each.rows - each.removed, _MOST_RELABELLED):
            share = min(each.relabelled / max(each.rows - each.removed, 1), 1)
            found.append(f"{share:.0%} of the known texts of {label!r} were relabelled.")
    if not found and is_large(relabelled, rows - removed, _MOST_RELABELLED):
        found.append(f"{changes.relabelled:,} of the champion's texts were relabelled.")
    return found

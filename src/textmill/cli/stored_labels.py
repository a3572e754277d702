"""`textmill feedback`. It is apart from the command's flags because it imports pandas."""

import sys
from collections import Counter
from pathlib import Path

from typer import confirm

from textmill.api import open_registry, store_files
from textmill.cli.tables import show_json
from textmill.config.reading import ReadOptions
from textmill.data.output_files import check_output, source_files
from textmill.errors import InputError
from textmill.feedback.database import LabelStore
from textmill.feedback.file_columns import ColumnFlags, Known
from textmill.feedback.files import read_label_file, write_label_file
from textmill.feedback.intake import (
    UnknownIdError,
    describe_unknown,
    find_rows,
    match_classes,
    with_free_ids,
)
from textmill.feedback.location import URL_VARIABLE
from textmill.feedback.origins import MIN_LABELLED_SHARE, current_labels
from textmill.feedback.records import IdConflictError
from textmill.store.registry import Registry
from textmill.system.terminal import note, show


def add(
    name: str,
    source: str,
    flags: ColumnFlags,
    options: ReadOptions,
    sampled: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Store the labels in a file, or none of them if any is at fault."""
    registry = open_registry()
    stored = LabelStore(name, registry.store)
    known = Known.of(registry, stored)
    if unknown_name := _describe_unknown_name(registry, stored):
        note(unknown_name)
    file = read_label_file(source, known, flags, options, sampled=sampled)
    if not file.feedback:
        raise InputError(f"No row of {source} has a label yet.")
    for each in file.notes:
        note(each)
    feedback, new_classes = match_classes(file.feedback, [*known.classes, *file.offered_classes])
    if file.is_sheet:  # its ids are those of some input file, and another may have used them too
        given, feedback = feedback, with_free_ids(stored, feedback)
        if moved := sum(old.id != new.id for old, new in zip(given, feedback, strict=True)):
            note(f"Rows that get a new id, because theirs names another text: {moved:,}.")
    try:
        labels = find_rows(stored, feedback)
        if new_classes and not yes:
            _ask_for_classes(name, new_classes, known)
        added = stored.add(labels, ["doubts" if each.mended else "file" for each in feedback])
    except IdConflictError as error:
        advice = (
            " To store the rows without their ids, give --id none." if file.text_columns else ""
        )
        raise InputError(f"{error} Nothing was stored.{advice}") from None
    except UnknownIdError as error:
        advice = (
            "" if file.text_columns else " If the file has them, name their column with --text."
        )
        raise InputError(f"{error}{advice}") from None
    if not known.inputs:
        stored.set_text_columns(file.text_columns)
        stored.set_multilabel(file.multilabel)
    if repeats := len(labels) - added.new - added.changed - added.unchanged:
        note(f"Rows that repeat an earlier one: {repeats:,}. The last label of each counts.")
    if stored.database.file and not registry.store.database:
        note(f"Only this machine has these labels. To share them, set {URL_VARIABLE}.")
    counts = {"new": added.new, "changed": added.changed, "unchanged": added.unchanged}
    if not as_json:
        show(f"Labels for {name}: {', '.join(f'{n:,} {what}' for what, n in counts.items())}.")
        if file.blank:
            show(f"Rows with no label, which were left out: {file.blank:,}.")
    count(name, as_json, **counts, blank=file.blank, new_classes=new_classes)


def count(name: str, as_json: bool, **more: object) -> None:
    """Say how many labels are stored, and how many of them may judge a model."""
    stored = _existing(open_registry(), name)
    labels = current_labels(stored)
    origins = Counter(label.origin for label in labels)
    waiting = sum(
        label.origin == "selected" and bool(label.prediction and label.prediction.check)
        for label in labels
    )
    if as_json:
        figures = {
            "rows": len(labels),
            "sampled": origins["sampled"],
            "selected": origins["selected"],
        }
        return show_json({"name": name, **more, **figures, "database": str(stored.database)})
    show(
        f"Stored in {stored.database}: {len(labels):,} "
        f"({origins['sampled']:,} sampled, {origins['selected']:,} selected)."
    )
    if waiting:
        show(
            f"Of the selected, {waiting:,} were marked for checking. They become sampled when "
            f"{MIN_LABELLED_SHARE:.0%} of their week's marked answers have labels."
        )


def export(name: str, output: Path, history: bool, as_json: bool) -> None:
    """Write each row's label to a file or, with `history`, every label that it has had."""
    registry = open_registry()
    stored = _existing(registry, name)
    sources = {version.tags.get("data", "") for version in registry.versions(name)} - {""}
    data = [file for source in sources for file in source_files(source)]
    check_output(output, [*store_files(registry.store), *stored.logs().files(), *data])
    labels = current_labels(stored, history=history)
    if not labels:
        raise InputError(f"No labels are stored for {name} in {stored.database}.")
    write_label_file(labels, Known.of(registry, stored), output)
    if as_json:
        return show_json({"name": name, "rows": len(labels), "output": str(output)})
    show(f"Labels written to {output}: {len(labels):,}.")


def delete(name: str, ids: list[str], as_json: bool) -> None:
    """Erase rows. An unknown id is an error, but the others are erased first."""
    stored = _existing(open_registry(), name)
    wanted = list(dict.fromkeys(id.strip() for id in ids))
    texts = {label.row.text for label in stored.current(wanted)}
    erased = stored.delete(wanted)
    if as_json:
        show_json({"name": name, "deleted": len(erased)})
    else:
        show(f"Rows erased: {len(erased):,}.")
    if copies := [label.row.id for label in stored.current() if label.row.text in texts]:
        note(f"The same text is still stored under other ids: {', '.join(copies[:20])}.")
    if unknown := [id for id in wanted if id not in erased]:
        raise InputError(f"{name} has no row with the id {', '.join(map(repr, unknown[:20]))}.")


def _existing(registry: Registry, name: str) -> LabelStore:
    """The labels of a name that has a model or labels. Any other name is a mistake."""
    stored = LabelStore(name, registry.store)
    if problem := _describe_unknown_name(registry, stored):
        advice = f" To store the labels in that file, run: textmill feedback NAME {name}"
        raise InputError(problem + (advice if Path(name).is_file() else ""))
    return stored


def _describe_unknown_name(registry: Registry, stored: LabelStore) -> str | None:
    if stored.revision() or registry.versions(stored.name):
        return None
    others = f" It has: {', '.join(names)}." if (names := registry.names()) else ""
    return f"The store at {registry.store} has no model or labels named {stored.name!r}.{others}"


def _ask_for_classes(name: str, new_classes: list[str], known: Known) -> None:
    """Raise an error unless the user agrees to the new classes."""
    problem = describe_unknown(name, new_classes, known.classes)
    if not sys.stdin.isatty():
        raise InputError(f"{problem} Nothing was stored. To add new classes, give --yes.")
    note(problem)
    if not confirm("Add as new?", err=True):
        raise InputError("Nothing was stored.")

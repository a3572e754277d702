"""The commands that list and change what the store holds."""

import sys
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option, confirm

from textmill.api import open_registry
from textmill.cli import options as o
from textmill.cli.tables import show_json, show_table
from textmill.system.terminal import show

Name = Annotated[str, Argument(help="The model's name.", metavar="NAME")]
AnyName = Annotated[str | None, Argument(help="Default: every model.", metavar="[NAME]")]


def models(name: AnyName = None, as_json: o.Json = False) -> None:
    """List versions with their aliases, and why each was or was not promoted."""
    from textmill.evaluation.metrics import format_score
    from textmill.promotion import tags
    from textmill.promotion.verdict import format_gain

    registry = open_registry()
    if name is None:  # each model's champion, or else its latest version
        held = [versions for each in registry.names() if (versions := registry.versions(each))]
        shown = [registry.champion(versions[0].name) or versions[-1] for versions in held]
    else:
        shown = registry.versions(name) or [registry.resolve(name)]
    summaries = [tags.summary_of(version) for version in shown]
    if as_json:
        return show_json([asdict(each) for each in summaries])
    if not shown:
        return show("There are no models yet. Make one with: textmill train DATA")
    # Scores from different rows cannot be compared, so a model's history shows gains instead.
    row_sets = {each.tags.get(tags.SCORED_FINGERPRINT, each.number) for each in shown}
    with_scores = name is None or len(row_sets) == 1
    rows = []
    for version, each in zip(shown, summaries, strict=True):
        score = f"{each.metric} {format_score(each.metric, each.score)}"
        score += f" on {each.scored_rows:,} rows" if each.scored_rows else ""
        gain = "" if each.gain is None else format_gain(each.metric, each.gain)
        gain += f" over version {each.compared_with}" if gain else ""
        trained = f"{version.created.astimezone():%Y-%m-%d %H:%M}"
        rows.append((version, " ".join(each.aliases), score if with_scores else gain, trained))
    show_table(["Version", "Aliases", "Score" if with_scores else "Gain", "Trained"], rows)
    if not with_scores:
        show("These versions were scored on different rows, so gains are shown and scores are not.")
    for version, each in zip(shown, summaries, strict=True):  # too long for a column
        show(f"\n{version}: {each.reason}")
    if name and registry.is_held(name):
        show("Automatic promotion is on hold since a rollback, until `textmill promote`.", "yellow")


def promote(name: Name, version: Annotated[int, Argument(metavar="VERSION")]) -> None:
    """Make a version the champion, whatever the gate said. It lifts a rollback's hold."""
    from textmill.promotion.by_hand import promote_by_hand

    promote_by_hand(open_registry(), name, version)
    show(f"Version {version} is the champion of {name}.")


def rollback(name: Name) -> None:
    """Go back to the previous champion, and hold automatic promotion until the next promote."""
    number = open_registry().rollback(name).number
    show(f"Version {number} is the champion of {name} again.")
    show(f"Automatic promotion is on hold. To lift the hold: textmill promote {name} {number}")


def prune(
    name: AnyName = None,
    keep_runs: Annotated[int, Option(help="The latest trainings to keep whole.", min=0)] = 5,
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False,
) -> None:
    """Free old trials, refused versions and their files. It shows first what would go."""
    from textmill.store import prune as pruning

    registry = open_registry()
    plan = pruning.plan(registry, name, keep_runs)
    if not plan.models:
        return show("There is nothing to prune.")
    rows = [
        (
            each.name,
            ", ".join(str(version.number) for version in each.versions) or "none",
            len(each.runs),
            len(each.trials),
            f"{each.bytes / 1e6:.1f} MB",
        )
        for each in plan.models
    ]
    show_table(["Model", "Versions to delete", "Runs", "Trials", "Files"], rows)
    if yes or (sys.stdin.isatty() and confirm("Delete these?")):
        show(f"Freed {pruning.apply(registry, plan).bytes / 1e6:.1f} MB of files.")
    else:
        show("Nothing was deleted. --yes deletes these.")

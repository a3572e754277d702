"""The commands that list and change what the store holds."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, confirm

from textmill.api import open_registry
from textmill.cli import options as o
from textmill.cli.tables import show_json, show_table
from textmill.system.terminal import show

if TYPE_CHECKING:
    from textmill.store.registry import Version

Name = Annotated[str, Argument(help="The model's name.", metavar="NAME")]
AnyName = Annotated[str | None, Argument(help="Default: every model.", metavar="[NAME]")]


def models(name: AnyName = None, as_json: o.Json = False) -> None:
    """List versions, scores and aliases, and why each was or was not promoted."""
    from textmill.evaluation.metrics import format_score

    registry = open_registry()
    if name is None:  # each model's champion, or else its latest version
        held = [versions for each in registry.names() if (versions := registry.versions(each))]
        shown = [registry.champion(versions[0].name) or versions[-1] for versions in held]
    else:
        shown = registry.versions(name) or [registry.resolve(name)]
    if as_json:
        return show_json([_as_json(version) for version in shown])
    if not shown:
        return show("There are no models yet. Make one with: textmill train DATA")
    rows = [
        (
            str(version),
            " ".join(version.aliases),
            f"{version.metric} {format_score(version.metric or '', version.score)}",
            f"{version.created.astimezone():%Y-%m-%d %H:%M}",
        )
        for version in shown
    ]
    show_table(["Version", "Aliases", "Score", "Trained"], rows)
    for version in shown:  # too long for a column
        show(f"\n{version}: {version.reason or 'Its run ended before the gate gave a verdict.'}")
    if name and registry.is_held(name):
        show("Automatic promotion is on hold since a rollback, until `textmill promote`.", "yellow")


def _as_json(version: "Version") -> dict[str, Any]:
    return {
        "name": version.name,
        "version": version.number,
        "score": version.score,
        "metric": version.metric,
        "aliases": version.aliases,
        "promoted": version.tags.get("promoted") == "True",
        "reason": version.reason,
        "created": version.created.isoformat(),
        "run_id": version.run_id,
    }


def promote(name: Name, version: Annotated[int, Argument(metavar="VERSION")]) -> None:
    """Make a version the champion, whatever the gate said. It lifts a rollback's hold."""

    open_registry().promote(name, version, automatic=False)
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

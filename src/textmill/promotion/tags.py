"""What the gate records in a version's tags, and how a promotion that was cut short is settled.

MLflow cannot move an alias and write a tag in one step. So the verdict is written first, marked
pending, and the alias then says whether the promotion took place.
"""

import re
from dataclasses import dataclass
from typing import TypeVar

from textmill.store.registry import Registry
from textmill.store.version import CHAMPION, Version

PROMOTED, PENDING = "promoted", "pending"
WAITING = "waiting"  # in PROMOTED, for a version that passed the gate and was held back
WAITS_BEHIND = "waits_behind"  # the champion at that time, or "none"
FINGERPRINT = "fingerprint"  # of the job and its data; written last, once the run is complete
BY_HAND = "by hand"  # in PROMOTED, for a version that the gate refused and a person promoted
ACCEPTED = "changes_accepted"
FLOORS, WITHHOLDING = "floors", "withholding"
GAIN = "gain"  # over the champion of the time, whose number is in COMPARED_WITH
COMPARED_WITH = "compared_with"
SCORED_ROWS, SCORED_FINGERPRINT = "scored_rows", "scored_fingerprint"
CROSS_VALIDATED = "cross_validated"  # whether the score comes from cross-validation
# The server reads these job keys from the newest version.
SLICES, GROUP, ALLOW_NEW_CLASSES = "slices", "split.group", "allow_new_classes"
UNREACHABLE = "unreachable_"  # the prefix for each pretrained model that could not be downloaded

CUT_SHORT = "It passed the gate, but its run was stopped before it was promoted. Train again."
N = TypeVar("N", int, float)


@dataclass(frozen=True)
class VersionSummary:
    """What `textmill models` says of a version. `--json` prints these fields."""

    name: str
    version: int
    score: float | None
    metric: str
    scored_rows: int | None
    gain: float | None
    compared_with: int | None
    aliases: list[str]
    promoted: bool
    reason: str
    created: str
    run_id: str


def was_promoted(version: Version) -> bool:
    """Whether the gate made this version the champion."""
    state = version.tags.get(PROMOTED)
    return state == "True" or (state == PENDING and CHAMPION in version.aliases)


def was_accepted_by_hand(champion: Version) -> bool:
    """Whether a person promoted this champion, or accepted the changes in its data."""
    return champion.tags.get(ACCEPTED) == "True" or _overrode_the_gate(champion)


def by_hand_reason(version: Version) -> str:
    """The reason for a version that a person promoted, without the gate's advice on doing so."""
    if version.tags.get(PROMOTED) == BY_HAND:  # then this is already its reason
        return version.reason
    said = re.sub(r" To promote it[^`]*`textmill promote [^`]*`\.", "", version.reason)
    return f"Promoted by hand. The gate had said: {said}"


def summary_of(version: Version) -> VersionSummary:
    tags, promoted = version.tags, was_promoted(version)
    reason = version.reason or "The gate has not judged it."
    if _overrode_the_gate(version):
        promoted, reason = True, by_hand_reason(version)
    return VersionSummary(
        version.name,
        version.number,
        version.score,
        version.metric,
        _number(int, tags.get(SCORED_ROWS)),
        _number(float, tags.get(GAIN)),
        _number(int, tags.get(COMPARED_WITH)),
        version.aliases,
        promoted,
        CUT_SHORT if tags.get(PROMOTED) == PENDING and not promoted else reason,
        version.created.isoformat(),
        version.run_id,
    )


def settle_promotions(registry: Registry, name: str) -> None:
    """Confirm or withdraw the verdict of a run that was stopped while it was promoting."""
    if not any(each.tags.get(PROMOTED) == PENDING for each in registry.versions(name)):
        return
    with registry.lock(name):  # a run that is still promoting holds this
        former = {each.number for each in registry.past_champions(name)}
        for version in registry.versions(name):
            if version.tags.get(PROMOTED) != PENDING:
                continue
            if was_promoted(version) or version.number in former:
                registry.annotate(version, {PROMOTED: True})
            else:
                tags = {FINGERPRINT: "", "reason": CUT_SHORT, PROMOTED: False}
                registry.annotate(version, tags, f"Not promoted. {CUT_SHORT}")


def _overrode_the_gate(version: Version) -> bool:
    """Whether a person promoted this version. Moving the alias in the MLflow UI leaves no tag."""
    state = version.tags.get(PROMOTED)
    return state == BY_HAND or (state == "False" and CHAMPION in version.aliases)


def _number(kind: type[N], tag: str | None) -> N | None:
    try:
        return kind(tag or "")
    except ValueError:  # an older release did not write it, or someone edited it in the MLflow UI
        return None

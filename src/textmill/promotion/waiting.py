"""A challenger that passed the gate, and waits for a person or a trial to promote it."""

from dataclasses import replace

from textmill.config.job import Job
from textmill.promotion import tags
from textmill.promotion.verdict import Verdict
from textmill.store.registry import Registry
from textmill.store.version import CHALLENGER, Version


def must_wait(job: Job, has_champion: bool) -> bool:
    """Whether the job keeps a version that passes the gate from being promoted at once."""
    return job.no_promote or (job.trial_rows is not None and has_champion)


def held_back(verdict: Verdict, job: Job, version: int, has_champion: bool) -> Verdict:
    """The verdict, with a promotion turned into a wait if the job asks for one."""
    if not (verdict.promoted and must_wait(job, has_champion)):
        return verdict
    reference = f"{job.name}@{CHALLENGER}"
    reason = f"It passed the gate, and waits as {reference}. {verdict.reason}"
    if has_champion:
        reason += (
            f" To try it on live traffic, run `textmill serve {job.name} --shadow {reference}`."
        )
    if not job.no_promote:
        reason += (
            f" Its trial ends when {job.trial_rows:,} sampled rows of that traffic have labels."
        )
    reason += f" To promote it now, run `textmill promote {job.name} {version}`."
    return replace(verdict, promoted=False, waiting=True, reason=reason)


def waiting_challenger(registry: Registry, name: str) -> Version | None:
    """The version that is waiting. None if the champion has changed since the gate passed it."""
    champion = registry.champion(name)
    for version in registry.versions(name):
        if CHALLENGER in version.aliases and version.tags.get(tags.PROMOTED) == tags.WAITING:
            rival = version.tags.get(tags.WAITS_BEHIND, "")
            return version if rival == (str(champion.number) if champion else "none") else None
    return None


def promote_waiting(registry: Registry, version: Version, reason: str) -> None:
    """Make the version that waits the champion. Call this under the registry's lock."""
    registry.annotate(
        version, {tags.PROMOTED: tags.PENDING, "reason": reason}, f"Promoted. {reason}"
    )
    registry.promote(version.name, version.number, automatic=True)
    registry.annotate(version, {tags.PROMOTED: True})


def refuse_waiting(registry: Registry, version: Version, reason: str) -> None:
    """End a version's wait, and keep the champion."""
    registry.annotate(version, {tags.PROMOTED: False, "reason": reason}, f"Not promoted. {reason}")

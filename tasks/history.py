"""What earlier runs left behind, and whether anything has changed since."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version as installed_version
from importlib.util import find_spec
from typing import Any

import numpy as np

from textmill.config.job import Job
from textmill.config.reading import ReadOptions
from textmill.data.dataset import stable_hashes
from textmill.data.lineage import Lineage
from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.neural import hub
from textmill.neural.download import HubRefusalError
from textmill.promotion import tags
from textmill.promotion.champions import load_champion
from textmill.promotion.waiting import must_wait, waiting_challenger
from textmill.store.registry import Registry, Version
from textmill.store.tracking import close_orphans
from textmill.system.environment import find_resource
from textmill.system.terminal import note
from textmill.tasks.data import Checked
from textmill.tasks.step import step
from textmill.training.encoders import encoder_fingerprint
from textmill.training.results import TrainResult

# The job's keys that the fingerprint leaves out. They say where the rows are, or when to run or to
# promote. The rows themselves are fingerprinted instead.
_UNFINGERPRINTED_KEYS = {
    *ReadOptions.model_fields,
    *("data", "query", "test", "cluster", "classes"),
    *("accept_changes", "force", "no_promote", "trial_rows"),
    *("cron", "every", "timezone", "max_age", "webhook", "notify", "drift"),
}


@step("look up the champion", retry=True)
def champion_lineage(registry: Registry, job: Job) -> Lineage | None:
    """Tidy up after runs that were killed, and return what the champion stores of its data."""
    close_orphans(registry.store, job.name)
    tags.settle_promotions(registry, job.name)
    version = registry.champion(job.name)
    champion = load_champion(registry, version, with_model=False) if version else None
    return champion.lineage if champion else None


def fingerprint(job: Job, checked: Checked) -> str:
    """Equal for two runs that would learn the same thing from the same rows."""
    if checked.usable is None:
        return ""
    data, settings = checked.usable, job.model_dump(mode="json", exclude=_UNFINGERPRINTED_KEYS)
    facts: list[object] = [settings, data.fingerprint, checked.test and checked.test.fingerprint]
    facts += [data.descriptions, int(data.keys[data.rows.selected].sum())]
    # Unlabelled rows keep arriving. Once there are labels, only passing a power of two is a change.
    unlabelled = data.unlabelled.keys
    facts.append(len(unlabelled).bit_length() if len(data) else int(unlabelled.sum()))
    facts += [installed_version("textmill"), bool(find_spec("tensorflow"))]
    facts += [*_file_stamps([job.search, job.variants]), *encoder_fingerprint(job)]
    if column := job.split.group or job.split.time:
        facts.append(int(np.sum(stable_hashes(data.table[column].tolist()) ^ data.row_hashes)))
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


@step("compare with the last run", retry=True)
def unchanged_result(
    registry: Registry, job: Job, checked: Checked, fingerprint: str
) -> TrainResult | None:
    """The result to report if nothing has changed since the last run, or else None."""
    judged = [version for version in registry.versions(job.name) if version.reason]
    if job.force or checked.validation.problem or not judged:
        return None
    last, champion = judged[-1], registry.champion(job.name)
    newly_accepted = job.accept_changes and last.tags.get(tags.ACCEPTED) != "True"
    if last.tags.get(tags.FINGERPRINT) != fingerprint or newly_accepted:
        return None
    waiting = last == waiting_challenger(registry, job.name)
    if (waiting and not must_wait(job, bool(champion))) or _can_fetch_what_it_lacked(last):
        return None
    what = "labelled rows" if len(checked.data) and len(checked.data.unlabelled) else "data"
    reason = f"The {what} and the job are unchanged since version {last.number}"
    if champion and champion.number == last.number:
        reason += ", the champion. --force trains all the same."
    else:
        reason += f". --force trains all the same. Its verdict was: {last.reason}"
    number = champion.number if champion else None
    return TrainResult(
        job.name,
        None,
        False,
        reason,
        job.metric,
        last.score,
        0,
        last.run_id,
        number,
        read=checked.validation.summary,
        stored_labels=checked.validation.summary.stored_labels,
        waiting=waiting,
    )


def _file_stamps(setting: Any) -> Iterator[tuple[int, int]]:
    """The size and time of each word list or vector file that a search names."""
    if isinstance(setting, dict | list):
        for item in setting.values() if isinstance(setting, dict) else setting:
            yield from _file_stamps(item)
    elif isinstance(setting, str):
        with suppress(InputError, OSError):
            status = find_resource(setting.rpartition(":")[2]).stat()
            yield status.st_size, status.st_mtime_ns


def _can_fetch_what_it_lacked(version: Version) -> bool:
    for form, fetch in (("encoder", hub.open_encoder), ("checkpoint", hub.find_trainable)):
        if name := version.tags.get(tags.UNREACHABLE + form):
            try:
                fetch(name)
            except (UnavailableError, HubRefusalError) as error:
                note(f"Still without a pretrained model. {error}")
                return False
            except TextmillError:
                pass  # the hub is back, and the search can fall back on another encoder
            return True
    return False

"""Promoting a version by hand, and correcting the records that say that it was not promoted."""

import html
import re

from textmill.promotion import tags
from textmill.store.registry import Registry
from textmill.store.tracking import find_run


def promote_by_hand(registry: Registry, name: str, number: int) -> None:
    """Make a version the champion, whatever the gate said."""
    version = registry.promote(name, number, automatic=False)
    verdict = version.tags.get(tags.PROMOTED)
    if verdict not in ("False", tags.WAITING):
        return
    reason = tags.by_hand_reason(version)
    # A version that was only waiting has passed the gate.
    facts = {tags.PROMOTED: tags.BY_HAND if verdict == "False" else True, "reason": reason}
    # The description's first paragraph is the verdict, and the rest is about the model.
    about = html.unescape(version.description.partition("\n\n")[2])
    registry.annotate(version, facts, f"{reason}\n\n{about}".strip())
    if run := find_run(registry.store, version.run_id):
        run.set_tags(facts)
        run.rename(re.sub(", (not promoted|waiting)$", ", promoted by hand", run.name))

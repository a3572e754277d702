"""Loads the champions that a challenger is compared with."""

from textmill.data.lineage import read_lineage
from textmill.errors import TextmillError, UnavailableError
from textmill.promotion import tags
from textmill.promotion.answers import read_answers
from textmill.promotion.models import Champion
from textmill.store.registry import Registry
from textmill.store.version import Version

_EARLIER_CHAMPIONS = 3


def load_champion(
    registry: Registry, version: Version, *, with_model: bool = True
) -> Champion | None:
    """The version as a champion, or None if its files are lost or damaged.

    A damaged champion is not an error, because this run may be training its replacement.
    """
    try:
        folder = registry.folder(version)
        return Champion(
            version.number,
            read_lineage(folder),
            read_answers(folder),
            registry.load(version) if with_model else None,
            version.score,
            version.tags.get(tags.FLOORS),
            version.tags.get(tags.WITHHOLDING, ""),
        )
    except UnavailableError:
        raise
    except TextmillError:
        return None


def earlier_champions(registry: Registry, champion: Version) -> list[Champion]:
    """The few champions before this one, newest first.

    The list ends at the last champion that a person accepted, since they accepted any loss too.
    """
    versions: list[Version] = []
    for version in registry.past_champions(champion.name)[:_EARLIER_CHAMPIONS]:
        if tags.was_accepted_by_hand(versions[-1] if versions else champion):
            break
        versions.append(version)
    loaded = (load_champion(registry, version, with_model=False) for version in versions)
    return [each for each in loaded if each]

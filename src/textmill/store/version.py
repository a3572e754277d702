"""Registered models, their versions, and the history of champions that `rollback` follows."""

import json
import re
from dataclasses import asdict, dataclass, field
from datetime import datetime

from textmill.errors import TextmillError

CHAMPION = "champion"
CHALLENGER = "challenger"
HISTORY_TAG = "textmill.history"
REFERENCE = re.compile(r"(?P<name>[^@/:]+)(?:@(?P<alias>[^@/]+)|/(?P<number>[0-9]{1,9}))?")
ROLLBACK_DEPTH = 20  # without a limit, `prune` could never delete a former champion


@dataclass(frozen=True)
class Version:
    """One registered version of a model."""

    name: str
    number: int
    run_id: str
    aliases: list[str]
    created: datetime
    tags: dict[str, str]
    description: str
    source: str = field(default="", repr=False)  # the URI of its files

    def __str__(self) -> str:
        return f"{self.name}/{self.number}"

    @property
    def score(self) -> float | None:
        try:
            return float(self.tags["score"])
        except (KeyError, ValueError):  # tags can be edited in the MLflow UI
            return None

    @property
    def metric(self) -> str:
        return self.tags.get("metric", "")

    @property
    def reason(self) -> str:
        """Why it was or was not promoted."""
        return self.tags.get("reason", "")


@dataclass(frozen=True)
class History:
    """A model's champions so far. It is stored as a tag of the registered model."""

    champions: tuple[int, ...] = ()  # version numbers, oldest first
    held: bool = False  # whether a rollback has stopped automatic promotion

    def followed_by(self, number: int, *, held: bool) -> "History":
        earlier = [champion for champion in self.champions if champion != number]
        return History((*earlier[-ROLLBACK_DEPTH:], number), held)

    def back_to(self, number: int) -> "History":
        return History(self.champions[: self.champions.index(number) + 1], held=True)

    def as_tag(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class RegisteredModel:
    """The aliases and tags of a model. Both are empty if there is no such model."""

    aliases: dict[str, int] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    def aliases_of(self, number: int) -> list[str]:
        return sorted(alias for alias, version in self.aliases.items() if version == number)

    def history(self) -> History:
        """The stored history, ending with the version that has the `champion` alias now.

        The tag can lag behind the alias: MLflow cannot write both in one step, and anyone can
        move the alias in the MLflow UI.
        """
        try:
            stored = json.loads(self.tags.get(HISTORY_TAG, History().as_tag()))
            history = History(tuple(map(int, stored["champions"])), bool(stored["held"]))
        except (ValueError, KeyError, TypeError) as error:
            raise TextmillError(
                f"The model's tag {HISTORY_TAG} cannot be read: {self.tags[HISTORY_TAG]!r}. "
                "Delete it in the MLflow UI; `rollback` then starts from today's champion."
            ) from error
        champion = self.aliases.get(CHAMPION)
        return history if champion is None else history.followed_by(champion, held=history.held)

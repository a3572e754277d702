"""What the registry knows about a model and its versions, and how they are looked up."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

CHAMPION = "champion"
CHALLENGER = "challenger"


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
class Entry:
    """A registered model's own state."""

    aliases: dict[str, int] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)


class Catalog(Protocol):
    """Reads the registry. A name that does not exist reads as empty."""

    def names(self) -> list[str]: ...

    def entry(self, name: str) -> Entry: ...

    def versions(self, name: str) -> list[Version]: ...

    def version(self, name: str, number: int) -> Version | None: ...

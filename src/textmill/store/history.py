"""The line of champions that `rollback` walks back along.

MLflow cannot move an alias and write a tag in one step, and its UI lets anyone move the alias.
So the alias alone says who is champion, and the stored line is put right against it when read.
"""

import json
from dataclasses import asdict, dataclass

from textmill.errors import TextmillError
from textmill.store.version import CHAMPION, Entry

TAG = "textmill.history"
ROLLBACK_DEPTH = 20  # without a bound, `prune` could never free a former champion


@dataclass(frozen=True)
class History:
    champions: tuple[int, ...] = ()  # oldest first
    held: bool = False  # a rollback has stopped automatic promotion

    @classmethod
    def of(cls, entry: Entry) -> "History":
        history = cls()
        if TAG in entry.tags:
            try:
                stored = json.loads(entry.tags[TAG])
                history = cls(tuple(map(int, stored["champions"])), bool(stored["held"]))
            except (ValueError, KeyError, TypeError) as error:
                raise TextmillError(
                    f"The model's tag {TAG} was edited and cannot be read: {entry.tags[TAG]!r}. "
                    "Delete it in the MLflow UI; `rollback` then starts from today's champion."
                ) from error
        champion = entry.aliases.get(CHAMPION)
        return history if champion is None else history.followed_by(champion, held=history.held)

    def followed_by(self, number: int, *, held: bool) -> "History":
        earlier = [champion for champion in self.champions if champion != number]
        return History((*earlier[-ROLLBACK_DEPTH:], number), held)

    def back_to(self, number: int) -> "History":
        return History(self.champions[: self.champions.index(number) + 1], held=True)

    def as_tag(self) -> str:
        return json.dumps(asdict(self))

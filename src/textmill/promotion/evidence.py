"""All that the gate's rules know about a challenger."""

from dataclasses import dataclass

from textmill.config.job import Job
from textmill.data.findings import Check
from textmill.evaluation.metrics import Predictions
from textmill.promotion.baselines import BaselineComparison
from textmill.promotion.comparison import ChampionComparison
from textmill.promotion.large_changes import FEWEST_CHANGED_ROWS, changed_rows


@dataclass(frozen=True)
class Evidence:
    """The one argument of every gate rule. Its figures are the challenger's."""

    job: Job
    version: int
    reloads: bool  # its registered files predict what the model in memory does
    latency_ms: float
    baselines: BaselineComparison
    out_of_fold: Predictions
    checks: list[Check]
    on_hold: bool
    champion: ChampionComparison | None  # None if there is no champion, or it does not load
    earlier: list[ChampionComparison]  # the champions before that one, newest first
    broken_champion: int | None = None  # its version, if its files do not load
    has_labels: bool = True  # whether it learned from any labelled row

    @property
    def mends_a_floor(self) -> bool:
        """Whether the champion misses a floor that the job has gained since it was trained."""
        champion = self.champion
        return bool(champion and champion.champion_misses and champion.new_rows.kind == "ordinary")

    @property
    def other_advantage(self) -> str | None:
        """A sentence on what, apart from its score, makes the challenger worth promoting."""
        if not (champion := self.champion):
            return None
        if champion.changes.renamed_by_job:
            return "It has the job's new class names."
        if champion.withholding_changed:
            return "It withholds answers as the job now asks."
        if champion.changes.stored_removed:
            return "It has not learned from the stored labels that were deleted."
        if champion.speed.is_twice_as_fast_as(champion.champion_speed):
            times = champion.champion_speed.cost_ms / champion.speed.cost_ms
            return f"It is {times:.1f} times as fast as the champion."
        return None

    @property
    def undone_to(self) -> ChampionComparison | None:
        """The earlier champion whose data this run has gone back to, if there is one.

        A slightly bad export can pass the gate. The next clean export then differs a lot from the
        champion's data, but little from an earlier champion's. If rows were removed and none were
        added, the file is more likely an old one, so this is None.
        """
        if not self.champion:
            return None
        latest = self.champion.changes
        if latest.added < FEWEST_CHANGED_ROWS <= latest.removed:
            return None
        undone = latest.removed + latest.relabelled
        for earlier in self.earlier if undone >= FEWEST_CHANGED_ROWS else []:
            changes = earlier.changes
            if changes.removed + changes.relabelled < undone / 4 and not changed_rows(changes):
                return earlier
        return None

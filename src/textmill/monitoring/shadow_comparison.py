"""Compares a served version with its shadow, on the traffic that both have answered."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from statistics import median
from typing import Any

import pandas as pd

from textmill.config.reading import ReadOptions
from textmill.data.labels import LabelSet
from textmill.data.lineage import read_lineage
from textmill.data.source_info import SourceInfo
from textmill.evaluation.differences import Comparison, VersionScores, summarise
from textmill.evaluation.side_by_side import LoadedVersion, SideBySide, classify_with_both
from textmill.feedback.database import LabelStore
from textmill.feedback.log_reader import LogReader
from textmill.feedback.records import Row
from textmill.monitoring.checked_answers import CheckedAnswers
from textmill.store.registry import Registry, Version
from textmill.store.shadow_records import ShadowRecord, read_record

_SOURCE = "Shadowed traffic"


@dataclass(frozen=True, kw_only=True)
class ShadowComparison(Comparison):
    """What `compare --json` prints without a file. The first version is the one that was served."""

    since: str
    dropped_rows: int
    failed_rows: int
    first_latency_ms: float | None
    second_latency_ms: float | None


def load_version(registry: Registry, version: Version) -> LoadedVersion:
    lineage = read_lineage(registry.folder(version))
    return LoadedVersion(str(version), registry.load(version), lineage)


@dataclass(frozen=True)
class ShadowTraffic:
    """A shadow's records, with the logged rows and the labels that go with them."""

    registry: Registry
    served: Version
    shadow: Version
    record: ShadowRecord
    labels: LabelStore
    logs: LogReader
    notes: list[str] = field(default_factory=list)  # `comparison` adds to these

    @classmethod
    def find(cls, registry: Registry, served: Version, shadow: Version) -> "ShadowTraffic | None":
        """None if no server has had `shadow` behind `served`."""
        labels = LabelStore(served.name, registry.store)
        logs = labels.logs()
        record = read_record(logs.paths, str(served), str(shadow))
        return cls(registry, served, shadow, record, labels, logs) if record else None

    @cached_property
    def versions(self) -> list[LoadedVersion]:
        return [load_version(self.registry, each) for each in (self.served, self.shadow)]

    def comparison(self) -> ShadowComparison:
        """Agreement and latency from the records, and the paired score on the checked answers."""
        record = self.record
        if record.dropped_rows:
            self.notes.append(f"The shadow had no time for {record.dropped_rows:,} more rows.")
        if record.failed_rows:
            self.notes.append(
                f"{self.shadow} failed on {record.failed_rows:,} rows. The server's log says why."
            )
        counts: dict[str, Any] = {
            "rows": record.rows,
            "differing_rows": record.differing_rows,
            "agreement": (record.rows - record.differing_rows) / max(record.rows, 1),
        }
        return ShadowComparison(
            **vars(self._paired_scores()) | counts,
            since=record.since.isoformat(),
            dropped_rows=record.dropped_rows,
            failed_rows=record.failed_rows,
            first_latency_ms=median(record.served_ms) if record.served_ms else None,
            second_latency_ms=median(record.shadow_ms) if record.shadow_ms else None,
        )

    def differing_rows(self) -> SideBySide | None:
        """The latest rows on which the versions differed, if the log still has any."""
        rows = [each[-1].row for each in self.logs.find(self.record.differing_ids).values()]
        known = {each.row.id: each.labels for each in self.labels.current(row.id for row in rows)}
        return self._side_by_side(rows, [known.get(row.id) for row in rows], []) if rows else None

    def _paired_scores(self) -> Comparison:
        """Both versions answer the checked rows again, so those that were dropped count too."""
        since = self.record.since - timedelta(seconds=1)  # a row is logged before it is shadowed
        checked = CheckedAnswers.read(self.labels, since, self.served.number).labels
        if not checked:
            self.notes.append("No answer that was marked for checking has a label that counts yet.")
        if checked and self.record.rows:
            rows = [each.row for each in checked]
            return summarise(self._side_by_side(rows, [e.labels for e in checked], self.notes))
        first, second = (VersionScores(each.name, 0, None) for each in self.versions)
        metric = self.versions[1].lineage.metric
        return Comparison(_SOURCE, 0, 0, 0, 0, metric, first, second, None, None, None, None)

    def _side_by_side(
        self, rows: list[Row], labels: list[LabelSet | None], notes: list[str]
    ) -> SideBySide:
        cells = [{"id": row.id, **row.cells} for row in rows]
        table = pd.DataFrame(cells, range(1, len(rows) + 1), dtype=str).fillna("")
        SourceInfo("prediction log", [("", len(rows))]).attach_to(table)
        sides = classify_with_both(self.versions, _SOURCE, table, ReadOptions(), notes)
        renamed = dict(zip(self.versions[0].model.classes, sides[0].classes, strict=True))
        labels = [each and tuple(sorted({renamed.get(c, c) for c in each})) for each in labels]
        return SideBySide(_SOURCE, table, labels, sides, notes, counts_absent_classes=False)

"""What `serve --shadow` has measured of two versions. It holds counts, times and ids, but no text.

Each shadow process keeps its running totals in one small file, and a reader adds the files up.
"""

import json
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from textmill.system.environment import home

_LIST_LIMIT = 1_000


@dataclass
class ShadowRecord:
    """A shadow's totals for one pair of versions. Each list has only its latest entries."""

    started: float  # the Unix time of the first answer that the shadow was given
    rows: int = 0  # that both versions answered
    differing_rows: int = 0
    dropped_rows: int = 0  # that the shadow had no time for
    failed_rows: int = 0  # on which the shadow's version raised an error
    differing_ids: list[str] = field(default_factory=list)
    # The processor time for one row alone, on the same rows.
    served_ms: list[float] = field(default_factory=list)
    shadow_ms: list[float] = field(default_factory=list)

    @property
    def since(self) -> datetime:
        return datetime.fromtimestamp(self.started, UTC)


class RecordFile:
    """The file of one shadow process, for one pair of versions such as `tickets/3`."""

    def __init__(self, log: Path | None, served: str, shadow: str, started: float) -> None:
        self.record = ShadowRecord(started)
        self._path = _folder(log, served, shadow) / f"{uuid.uuid4().hex}.json"

    def save(self) -> None:
        record, draft = self.record, self._path.with_suffix(".draft")
        for entries in (record.differing_ids, record.served_ms, record.shadow_ms):
            del entries[:-_LIST_LIMIT]
        draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_text(json.dumps(asdict(record)), "utf-8")
        draft.replace(self._path)


def read_record(logs: Iterable[Path], served: str, shadow: str) -> ShadowRecord | None:
    """The totals of every process that has had `shadow` behind `served`. None if none has."""
    folders = {_folder(log, served, shadow) for log in [None, *logs]}
    files = [file for folder in folders for file in folder.glob("*.json")]
    # A power cut can leave a file empty.
    records = [ShadowRecord(**json.loads(text)) for file in files if (text := file.read_bytes())]
    if not records:
        return None
    total = ShadowRecord(min(each.started for each in records))
    for each in records:
        total.rows += each.rows
        total.differing_rows += each.differing_rows
        total.dropped_rows += each.dropped_rows
        total.failed_rows += each.failed_rows
        total.differing_ids += each.differing_ids
        total.served_ms += each.served_ms
        total.shadow_ms += each.shadow_ms
    return total


def _folder(log: Path | None, served: str, shadow: str) -> Path:
    """Beside the prediction log if there is one, so that whoever can read that finds these too."""
    root = log.with_name(".shadow") if log else home() / "shadow"
    return root / quote(f"{served}+{shadow}", safe="+")

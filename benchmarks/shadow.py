"""What `serve --shadow` adds to the median latency at half load. Needs wrk.

    python -m benchmarks.shadow DATA

Two servers log their answers for one `fast` model of `banking77`, and one has a shadow. Full load
is what the plain one serves to 32 connections. They then take turns at half that rate, with a
random pause before each request.
"""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.harness import TEXTMILL, argument_parser, fresh_store, hardware, table
from benchmarks.serving import WRK_SCRIPT, Endpoint, Load, serving, wait_for
from benchmarks.unsure import Files, train
from tests.serving.running import register
from textmill.api import open_registry
from textmill.store.shadow_records import read_record

NAME, CONNECTIONS = "bank", 32
ROUNDS, SECONDS = 8, 3
PAUSE = "function delay() return math.random(0, {longest_ms}) end\n"


@dataclass(frozen=True)
class Rounds:
    loads: list[Load]

    def cells(self) -> list[str]:
        return [
            f"{median(each.rate for each in self.loads):,.0f}",
            f"{self.median_ms:.3f}",
            f"{median(each.p99_ms for each in self.loads):.2f}",
            f"{sum(each.failed for each in self.loads):.0f}",
        ]

    @property
    def median_ms(self) -> float:
        return median(each.median_ms for each in self.loads)


def take_turns(plain: Endpoint, shadowed: Endpoint, folder: Path) -> tuple[float, Rounds, Rounds]:
    """The rate at full load, and each server's rounds at half of it."""
    plain.load(CONNECTIONS, 1)  # to warm up
    full = plain.load(CONNECTIONS, SECONDS).rate
    mean_pause_ms = 1000 * CONNECTIONS / (full / 2) - 1  # a request takes about 1 ms
    (folder / "wrk.lua").write_text(WRK_SCRIPT + PAUSE.format(longest_ms=round(2 * mean_pause_ms)))
    shadowed.load(CONNECTIONS, 1)
    results = Rounds([]), Rounds([])
    for _ in range(ROUNDS):
        for endpoint, rounds in zip((plain, shadowed), results, strict=True):
            time.sleep(1)  # the shadow ends its work
            rounds.loads.append(endpoint.load(CONNECTIONS, SECONDS))
    return full, *results


def main() -> None:
    rows = Files(argument_parser(__doc__).parse_args().data, False).read("banking77", "train")
    with fresh_store() as folder:
        (folder / "texts").write_text("".join(json.dumps(text) + "\n" for text in rows["text"]))
        (folder / "wrk.lua").write_text(WRK_SCRIPT)
        register(open_registry(), NAME, train("banking77", rows[::2], "fast"))
        register(open_registry(), NAME, train("banking77", rows, "fast"), promote=False)
        serve, log = [*TEXTMILL, "serve", NAME, "--prediction-log"], folder / "shadowed.jsonl"
        with_shadow = [*serve, str(log), "--shadow", f"{NAME}@challenger"]
        with (
            serving([*serve, str(folder / "plain.jsonl")], "/predict", "texts", folder) as plain,
            serving(with_shadow, "/predict", "texts", folder) as shadowed,
        ):
            wait_for(lambda: read_record([log], f"{NAME}/1", f"{NAME}/2"), 120)
            full, without, behind = take_turns(plain, shadowed, folder)
        record = read_record([log], f"{NAME}/1", f"{NAME}/2")
    assert record
    print(f"{hardware()}. Full load is {full:,.0f} requests/s.\n")
    header = ["At half load", "Requests/s", "Median (ms)", "99th percentile (ms)", "Failed"]
    print(table(header, [["No shadow", *without.cells()], ["With a shadow", *behind.cells()]]))
    print(f"The shadow changes the median by {behind.median_ms / without.median_ms - 1:+.1%}.")
    print(f"It scored {record.rows:,} rows, and dropped {record.dropped_rows:,}.")


if __name__ == "__main__":
    main()

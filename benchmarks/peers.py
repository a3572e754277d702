"""textmill beside scikit-learn with Optuna, fastText autotune and AutoGluon, one at a time.

    python benchmarks/peers.py DATA [--sets SET...] [--systems SYSTEM...] [--budgets SECONDS...]

A system may be given another budget, as in `textmill-fast@10`. Each result is saved as soon as it
is known, and is not measured again without --again, so a run can be stopped and resumed.
textmill gets a new store each time, and so a cold vector cache. Downloaded encoders are kept:
the first run on a machine pays for the download.
"""

import argparse
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness import (
    FOLDER,
    TEXTMILL,
    argument_parser,
    fresh_store,
    hardware,
    peer_command,
    percent,
    progress,
    run,
    table,
)
from sets import SETS, DataSet


@dataclass(frozen=True)
class System:
    title: str
    budget: float
    colour: str
    targets: tuple[float, ...] = ()  # in the order of SETS


SYSTEMS = {
    "scikit-learn": System("scikit-learn with Optuna", 60, "#e69f00"),
    "fasttext": System("fastText autotune", 60, "#cc79a7"),
    "autogluon": System("AutoGluon Tabular", 60, "#777777"),
    "textmill-fast": System("textmill fast", 30, "#56b4e9", (63.0, 96.5, 85.5, 61.5, 91.3)),
    "textmill-balanced": System(
        "textmill balanced", 300, "#0072b2", (67.0, 97.2, 86.0, 67.0, 93.7)
    ),
    "textmill-best": System("textmill best", 1200, "#009e73", (71.3, 97.8, 86.5, 70.0, 94.3)),
}
PUBLISHED = {
    "Published: RoBERTa-base": {"sentiment": 71.3},
    "Published: the best, with large transformers": {"sentiment": 73.7, "banking77": 94.8},
}


@dataclass(frozen=True)
class Result:
    score: float | None
    budget: float
    seconds: float  # of the whole command: starting, reading, training and scoring the test file
    beyond_budget: float
    peak_megabytes: float
    trials: int | None  # for AutoGluon, its models
    hardware: str
    stopped: bool = False
    fault: str | None = None
    standings: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        if self.fault:
            return "stopped" if self.stopped else "failed"
        return percent(self.score)


Results = dict[str, dict[str, Result]]  # by set, then by system


def parse_system(name: str) -> tuple[str, float]:
    system, _, budget = name.partition("@")
    return system, float(budget or SYSTEMS[system].budget)


def system_name(name: str) -> str:
    """The one spelling that a result is saved under."""
    if name.partition("@")[0] not in SYSTEMS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(SYSTEMS)}")
    system, budget = parse_system(name)
    return system if budget == SYSTEMS[system].budget else f"{system}@{budget:g}"


def measure(name: str, dataset: DataSet, data: Path, peers_env: Path) -> Result:
    system, budget = parse_system(name)
    command: tuple[object, ...]
    if system.startswith("textmill-"):
        settings = ("--preset", system.removeprefix("textmill-"), "--budget", budget, "--json")
        command = (*TEXTMILL, "train", *dataset.train_arguments(data), *settings)
    else:
        command = (*peer_command(peers_env), "score", system, data, dataset.name, budget)
    with fresh_store():
        ran = run(*command, limit=budget + max(240, budget))
    answer = {} if ran.fault else ran.json()
    return Result(
        answer.get("score"),
        budget,
        round(ran.seconds, 1),
        round(ran.seconds - budget, 1),
        round(ran.megabytes),
        answer.get("trials"),
        hardware(),
        ran.stopped,
        ran.fault,
        answer.get("standings", []),
        answer.get("notes", []),
    )


def load(path: Path) -> Results:
    saved = json.loads(path.read_text()) if path.exists() else {}
    return {s: {name: Result(**each) for name, each in saved[s].items()} for s in saved}


def save(path: Path, dataset: str, name: str, result: Result) -> None:
    results = load(path)
    results.setdefault(dataset, {})[name] = result
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")  # so that an interruption loses no earlier result
    draft.write_text(json.dumps(results, default=asdict, indent=1, sort_keys=True) + "\n")
    draft.replace(path)


def names_in(results: Results) -> list[str]:
    names = {name for by_system in results.values() for name in by_system}
    order = list(SYSTEMS)
    return sorted(names, key=lambda n: (order.index(parse_system(n)[0]), parse_system(n)[1]))


def title(name: str) -> str:
    system, budget = parse_system(name)
    return f"{SYSTEMS[system].title}, {budget:,g} s"


def score_table(results: Results) -> str:
    rows = []
    for name in names_in(results):
        found = [results.get(dataset, {}).get(name) for dataset in SETS]
        rows.append([title(name), *(each.summary if each else "" for each in found)])
        if name in SYSTEMS and SYSTEMS[name].targets:
            cells = [
                f"{target}, missed" if each and float(percent(each.score or 0)) < target else target
                for each, target in zip(found, SYSTEMS[name].targets, strict=True)
            ]
            rows.append(["*its target*", *(f"*{cell}*" for cell in cells)])
    rows += [[name, *(str(scores.get(s, "")) for s in SETS)] for name, scores in PUBLISHED.items()]
    return table(["Test score", *(f"{s.name} ({s.metric})" for s in SETS.values())], rows)


def cost_table(results: Results) -> str:
    header = ["Set", "System", "Score", "Whole command", "Beyond budget", "Peak memory", "Trials"]
    rows = [
        (
            *(dataset, title(name), each.summary),
            *(f"{each.seconds:,.0f} s", f"{each.beyond_budget:+,.0f} s"),
            *(f"{each.peak_megabytes:,.0f} MB", each.trials or ""),
        )
        for dataset in SETS
        for name in names_in(results)
        if (each := results.get(dataset, {}).get(name))
    ]
    return table(header, rows, words=2)


def plot(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    figure = Figure(figsize=(10, 6), layout="constrained")
    *panels, key = figure.subplots(2, 3, sharex=True).flat
    styles: dict[str, dict[str, Any]] = {
        name: {"label": each.title, "color": each.colour, "marker": "o" if each.targets else "s"}
        for name, each in SYSTEMS.items()
    }
    for panel, dataset in zip(panels, SETS.values(), strict=True):
        for system, style in styles.items():
            points = sorted(
                (each.seconds, 100 * each.score)
                for name, each in results.get(dataset.name, {}).items()
                if parse_system(name)[0] == system and each.score is not None
            )
            panel.plot([x for x, _ in points], [y for _, y in points], **style)
        panel.set(title=dataset.name, ylabel=dataset.metric, xscale="log")
        panel.xaxis.set_major_formatter("{x:,g}")
        panel.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 3)))
        panel.tick_params(labelbottom=True)
        panel.tick_params(which="minor", labelbottom=False)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    key.axis("off")
    handles = [Line2D([], [], **style) for style in styles.values()]
    key.legend(handles=handles, loc="center", frameon=False)
    figure.supxlabel("Seconds for the whole command")
    path.parent.mkdir(parents=True, exist_ok=True)
    # The same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "textmill", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argument_parser(__doc__, with_peers=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument(
        "--systems",
        nargs="*",
        type=system_name,
        default=list(SYSTEMS),
        help=f"of {', '.join(SYSTEMS)}; with none, only the tables and the plot are made",
    )
    parser.add_argument(
        "--budgets", nargs="+", type=float, default=[], help="more for textmill-fast, for the plot"
    )
    parser.add_argument("--again", action="store_true", help="replace saved results")
    parser.add_argument("--results", type=Path, default=FOLDER / "results" / "accuracy.json")
    parser.add_argument(
        "--plot", type=Path, default=FOLDER.parent / "docs" / "images" / "score-against-time.svg"
    )
    args = parser.parse_args()

    for name in [*args.systems, *(system_name(f"textmill-fast@{b}") for b in args.budgets)]:
        for dataset in args.sets:
            saved = load(args.results).get(dataset, {}).get(name)
            if saved and (saved.stopped or not saved.fault) and not args.again:
                continue
            result = measure(name, SETS[dataset], args.data, args.peers_env)
            save(args.results, dataset, name, result)
            outcome = result.fault or f"{result.summary} in {result.seconds:.0f} s"
            progress(" ".join([f"{dataset}, {title(name)}: {outcome}.", *result.notes]))

    if not (results := load(args.results)):
        parser.error(f"{args.results} holds no result yet")
    machines = {each.hardware for by_system in results.values() for each in by_system.values()}
    tables = f"{score_table(results)}\n{cost_table(results)}"
    print(f"Hardware: {'; '.join(sorted(machines))}.\n\n{tables}")
    plot(results, args.plot)


if __name__ == "__main__":
    main()

"""The default preset's score and speed beside its rivals', in one run. Needs wrk.

    python benchmarks/default_speed.py DATA SET... [--old OLD/src] [--minilm] [--keep DIR]

The rivals are an older checkout, and the small transformer in minilm.py. Each system trains on the
set's training file, and is scored and timed on its test file. The checkouts share one cache of
vectors. With `--keep`, a later run times the same models without training.

Python        `model.predict` on the texts, once the model is loaded and warm.
Command line  `textmill predict --input` on the same texts, start-up included.
HTTP          `textmill serve`, with one of the texts in each request, over 32 connections.

Each rate is given by the clock, and for a second of processor time, which a busy machine changes
far less.
"""

import argparse
import json
import os
import resource
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from harness import (
    FOLDER,
    TEXTMILL,
    argument_parser,
    fresh_store,
    hardware,
    percent,
    progress,
    run,
    table,
)
from serving import WRK_SCRIPT, serving
from sets import DEFAULT_SPEED_SETS, DataSet, Part

CONNECTIONS = 32
INTERFACES = ("Python, texts/s", "Command line, texts/s", "HTTP, requests/s")
TIME_PREDICT = """
import json, sys, time, pandas, textmill
rows = pandas.read_csv(sys.argv[2], keep_default_na=False, dtype=str)
model, texts = textmill.load(sys.argv[1]), ["\\n".join(cells) for cells in rows.to_numpy()]
model.predict(["?", *texts[:100]])
started, cpu_started = time.perf_counter(), time.process_time()
model.predict(texts)
clock, cpu = time.perf_counter() - started, time.process_time() - cpu_started
print(json.dumps({"clock": clock, "cpu": cpu}))
"""


@dataclass(frozen=True)
class Rate:
    """Texts or requests a second."""

    by_clock: float
    by_cpu: float


@dataclass(frozen=True)
class Result:
    score: float
    rates: list[Rate]  # through each of the first few `INTERFACES`


def train(source: Path, data_set: DataSet, folder: Path, args: argparse.Namespace) -> Any:
    """The result of training with the package in `source`. One that `folder` holds is reused."""
    os.environ |= {"PYTHONPATH": str(source), "TEXTMILL_HOME": str(folder / "store")}
    # A cache of their own, which the older fills first: it cannot open what a newer one converted.
    os.environ["TEXTMILL_CACHE"] = str(folder.parent / "encoders")
    saved = folder / "result.json"
    if not saved.exists():
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run left
        (folder / "store").mkdir(parents=True)
        (folder.parent / "vectors").mkdir(exist_ok=True)
        (folder / "store" / "cache").symlink_to(folder.parent / "vectors")
        options = data_set.train_arguments(sampled(data_set, args, folder))
        options += ["--trials", str(args.trials)] if args.trials else []
        options += [f"--set=encoder={args.encoder}"] if args.encoder else []
        trained = run(*TEXTMILL, "train", *options, "--json")
        saved.write_text(json.dumps(trained.json() | {"seconds": trained.seconds}))
    result = json.loads(saved.read_text())
    progress(f"{folder.name}: {result['description']}, in {result['seconds']:.0f} s")
    return result


def sampled(data_set: DataSet, args: argparse.Namespace, folder: Path) -> Path:
    """The data folder or, with `--rows`, one that holds a sample of the set's two files."""
    if not args.rows:
        return Path(args.data)
    (folder / data_set.name).mkdir()
    for part in get_args(Part):
        sample = shuffled(data_set, args.data, part)[: args.rows]
        sample.to_csv(data_set.file(folder, part), index=False)
    return folder


def shuffled(data_set: DataSet, data: Path, part: Part) -> pd.DataFrame:
    rows = pd.read_csv(data_set.file(data, part), keep_default_na=False, dtype=str)
    return rows.sample(frac=1, random_state=0)


def measure(source: Path, data_set: DataSet, folder: Path, args: argparse.Namespace) -> Result:
    """Train and time the checkout whose package is in `source`."""
    result = train(source, data_set, folder, args)
    rows = shuffled(data_set, args.data, "test")[data_set.text_columns][: args.texts]
    rows.to_csv(file := folder / "texts.csv", index=False)
    texts = ["\n".join(cells) for cells in rows.to_numpy()]
    model = f"{data_set.name}/{result['version']}"
    rates = [
        through_python(model, file, len(texts)),
        through_command_line(model, file, len(texts)),
        through_http(model, texts, folder, args.seconds),
    ]
    return Result(result["score"], rates)


def measure_minilm(data_set: DataSet, folder: Path, args: argparse.Namespace) -> Result:
    """Train and time the small transformer, on the rows that `measure` left in `folder`."""
    data = folder if (folder / data_set.name).exists() else args.data
    found = run(sys.executable, FOLDER / "minilm.py", data, data_set.name, folder).json()
    rate = Rate(found["texts"] / found["clock"], found["texts"] / found["cpu"])
    return Result(found["score"], [rate])


def through_python(model: str, file: Path, texts: int) -> Rate:
    seconds = run(sys.executable, "-c", TIME_PREDICT, model, file).json()
    return Rate(texts / seconds["clock"], texts / seconds["cpu"])


def through_command_line(model: str, file: Path, texts: int) -> Rate:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, output = cpu_seconds(), file.with_name("answers.csv")
    command = run(*TEXTMILL, "predict", model, "--input", file, "--output", output).checked()
    return Rate(texts / command.seconds, texts / (cpu_seconds() - before))


def through_http(model: str, texts: list[str], folder: Path, seconds: int) -> Rate:
    (folder / "texts").write_text("".join(json.dumps(text) + "\n" for text in texts))
    # The number that the script adds to each text would change which texts are hard.
    (folder / "wrk.lua").write_text(WRK_SCRIPT.replace(' .. " " .. sent', ""))
    with serving([*TEXTMILL, "serve", model], "/predict", "texts", folder) as endpoint:

        def cpu_seconds() -> float:
            family = [endpoint.process, *endpoint.process.children(recursive=True)]
            return sum(sum(each.cpu_times()[:2]) for each in family)

        before = cpu_seconds()
        load = endpoint.load(CONNECTIONS, seconds)
        if load.failed:
            sys.exit(f"{load.failed:.0f} requests failed.")
        return Rate(load.rate, load.requests / (cpu_seconds() - before))


def compare(data_set: DataSet, ours: Result, rivals: dict[str, Result]) -> str:
    """A table of each system's figures. After a rival's rate comes this checkout's lead over it."""
    rows = []
    for name, result in ({"This checkout": ours} | rivals).items():
        for basis, field in (("Clock", "by_clock"), ("Processor", "by_cpu")):
            cells = [""] * len(INTERFACES)
            for place, pair in enumerate(zip(ours.rates, result.rates, strict=False)):
                our_rate, rate = (getattr(each, field) for each in pair)
                lead = "" if result is ours else f" ({our_rate / rate:.1f}x)"
                cells[place] = f"{rate:,.0f}{lead}"
            rows.append([name, basis, percent(result.score), *cells])
    return table(
        [f"`{data_set.name}`", "Time", f"Test {data_set.metric}", *INTERFACES], rows, words=2
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("sets", nargs="+", choices=DEFAULT_SPEED_SETS, metavar="SET")
    parser.add_argument("--old", type=Path, help="an older checkout's src folder")
    parser.add_argument("--minilm", action="store_true", help="for sets of one text and one label")
    parser.add_argument("--trials", type=int, help="train this many trials, with no time limit")
    parser.add_argument("--rows", type=int, help="use a sample of this many rows of each file")
    parser.add_argument("--encoder", help="the encoder, as when a sample would get a larger one")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the trained models here")
    parser.add_argument("--texts", type=int, default=5_000, help="time at most this many texts")
    parser.add_argument("--seconds", type=int, default=15, help="of load over HTTP")
    args = parser.parse_args()
    if args.old and not (args.old / "textmill").is_dir():
        parser.error(f"{args.old} does not hold the package textmill")
    if shutil.which("wrk") is None:
        sys.exit("This benchmark needs wrk on PATH.")
    os.environ.pop("TEXTMILL_API_KEY", None)
    print(f"Hardware: {hardware()}.\n")
    with fresh_store() as scratch:
        for data_set in (DEFAULT_SPEED_SETS[name] for name in args.sets):
            kept, rivals = (args.keep or scratch).resolve(), {}
            old, new = kept / f"{data_set.name}-old", kept / f"{data_set.name}-new"
            if args.old:
                rivals["The older checkout"] = measure(args.old.resolve(), data_set, old, args)
            ours = measure(FOLDER.parent / "src", data_set, new, args)
            if args.minilm:
                rivals["MiniLM in float"] = measure_minilm(data_set, new, args)
            print(compare(data_set, ours, rivals))
            print(f"The load average over five minutes was {os.getloadavg()[1]:.1f}.\n", flush=True)


if __name__ == "__main__":
    main()

"""Trains the published systems in examples/, and prints each variant's score on the test file.

    python benchmarks/reference_systems.py DATA [--examples NAME...] [--set KEY=VALUE]...

DATA also holds the word lists and vectors that the examples name.
"""

import os

from harness import FOLDER, TEXTMILL, argument_parser, fresh_store, hardware, percent, run, table
from sets import SETS

EXAMPLES = {
    "tweet-sentiment": SETS["sentiment"],
    "tweet-sentiment-lstm": SETS["sentiment"],
    "toxic-comments": SETS["toxic"],
    "toxic-comments-multilabel": SETS["toxic"],
    "tweet-virality": SETS["virality"],
    "arabic-posts": SETS["arabic"],
}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--examples", nargs="+", choices=EXAMPLES, default=list(EXAMPLES))
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="passed to each job"
    )
    args = parser.parse_args()
    os.environ["TEXTMILL_RESOURCES"] = str(args.data)
    if (args.data / "nltk_data").is_dir():
        os.environ.setdefault("NLTK_DATA", str(args.data / "nltk_data"))

    print(f"Hardware: {hardware()}.\n")
    failures = 0
    for example in args.examples:
        job, dataset = FOLDER.parent / "examples" / f"{example}.yaml", EXAMPLES[example]
        with fresh_store():
            ran = run(
                *(*TEXTMILL, "train", job, "--json", *(f"--set={each}" for each in args.set)),
                *("--data", dataset.file(args.data, "train")),
                *("--test", dataset.file(args.data, "test")),
            )
        if ran.fault:
            failures += 1
            print(f"`{job.name}` {ran.fault}.\n", flush=True)
            continue
        result = ran.json()
        print(
            f"`{job.name}`: {result['trials']} trials in {ran.seconds:,.0f} s, "
            f"with {ran.megabytes:,.0f} MB at the peak.",
            *result["notes"],
            end="\n\n",
        )
        rows = [
            (
                each["name"] + (" (chosen)" if each["chosen"] else ""),
                *(percent(each["validation_score"]), percent(each["score"])),
                *(f"{each['latency_ms']:.2f} ms", f"{each['megabytes']:.1f} MB"),
            )
            for each in result["standings"]
        ]
        header = ["Variant", "Validation", f"Test {result['metric']}", "One text", "Size"]
        print(table(header, rows), flush=True)
    if failures:
        raise SystemExit(f"{failures} of {len(args.examples)} examples failed.")


if __name__ == "__main__":
    main()

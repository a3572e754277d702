"""The time of `textmill.Classifier(trials=5).fit` on 1,000 rows of each set.

python benchmarks/classifier.py DATA
"""

from functools import partial

import pandas as pd
from harness import argument_parser, hardware, table
from timing import best_timing

from textmill import Classifier

ROWS, TRIALS = 1_000, 5
COLUMNS = {
    "sms": ("text", "label"),
    "sentiment": ("text", "label"),
    "toxic": ("comment_text", "toxic"),
    "banking77": ("text", "category"),
    "ohsumed": ("abstract", "label"),
}

if __name__ == "__main__":
    data, rows = argument_parser(__doc__).parse_args().data, []
    for name, (text, label) in COLUMNS.items():
        frame = pd.read_csv(data / name / "train.csv.gz").sample(ROWS, random_state=0)
        timing = best_timing(partial(Classifier(trials=TRIALS).fit, frame[text], frame[label]))
        sizes = frame[label].nunique(), f"{frame[text].str.len().mean():.0f}"
        rows.append([name, *sizes, f"{timing.seconds:.2f}", f"{timing.cpu_seconds:.2f}"])
    print(table(["Set", "Classes", "Characters", "Seconds", "Processor seconds"], rows))
    print(hardware())

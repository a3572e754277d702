"""The benchmark's data sets. The peers' environment imports this too, so it needs only pandas.

Each set is a folder, inside the data folder, that holds `train.csv.gz` and `test.csv.gz`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

Part = Literal["train", "test"]


@dataclass(frozen=True)
class DataSet:
    name: str
    text: str
    metric: str
    label: str = "label"
    label_rule: str | None = None
    features: tuple[str, ...] = ()
    title: str | None = None  # a second text column, which comes first

    @property
    def text_columns(self) -> list[str]:
        return [self.title, self.text] if self.title else [self.text]

    def file(self, data: Path, part: Part) -> Path:
        return data / self.name / f"{part}.csv.gz"

    def read(self, data: Path, part: Part) -> pd.DataFrame:
        """The columns `text` and `label`, and then the features."""
        table = pd.read_csv(self.file(data, part), keep_default_na=False, dtype={self.text: str})
        labels = table.eval(self.label_rule).astype(int) if self.label_rule else table[self.label]
        return table.assign(text=table[self.text], label=labels)[["text", "label", *self.features]]

    def train_arguments(self, data: Path) -> list[str | Path]:
        """What `textmill train` needs to learn this set and score its test file."""
        return [
            *(self.file(data, "train"), "--test", self.file(data, "test")),
            *("--name", self.name, "--metric", self.metric),
            *(f"--text={column}" for column in self.text_columns),
            f"--set=label_rule={self.label_rule}" if self.label_rule else f"--label={self.label}",
            *(f"--feature={column}" for column in self.features),
        ]


SETS = {
    each.name: each
    for each in [
        DataSet("sentiment", "text", "macro_recall"),
        DataSet("toxic", "comment_text", "roc_auc", "toxic"),
        DataSet(
            "virality",
            "tweet",
            "roc_auc",
            label_rule="likes_count + retweets_count > 50",
            features=(
                *("date", "time", "username", "language", "mentions"),
                *("urls", "photos", "hashtags", "cashtags", "video"),
            ),
        ),
        DataSet("arabic", "Content", "macro_f1", "Class"),
        DataSet("banking77", "text", "accuracy", "category"),
    ]
}
# The sets that have only text columns, with four that no peer was run on.
DEFAULT_SPEED_SETS = {
    each.name: each
    for each in [
        *(each for each in SETS.values() if not each.features),
        DataSet("hwu64", "text", "accuracy"),
        DataSet("csl", "text", "accuracy"),
        DataSet("nlupp", "text", "macro_f1", "labels"),
        DataSet("ohsumed", "abstract", "accuracy", title="title"),
    ]
}

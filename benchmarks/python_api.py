"""textmill's Python interface as a command, so that `scale.py` can measure it as it does the CLI.

python_api.py train TRAIN.csv TEST.csv SETTINGS_AS_JSON
python_api.py predict NAME TEXTS.csv
"""

import json
import sys
import time
from dataclasses import asdict

import pandas as pd

import textmill


def read(path: str) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, dtype={"text": str})


def train(data: str, test: str, settings: str) -> object:
    return asdict(textmill.train(read(data), test=read(test), **json.loads(settings)))


def predict(name: str, data: str) -> object:
    model, texts = textmill.load(name), read(data)["text"].tolist()
    model.predict(texts[:1])  # loads the compiled code
    started = time.perf_counter()
    model.predict(texts)
    return {"seconds": time.perf_counter() - started}


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    print(json.dumps(train(*arguments) if command == "train" else predict(*arguments)))

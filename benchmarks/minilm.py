"""The smallest usual transformer, as people build it by hand. `default_speed.py` runs this.

    minilm.py DATA SET FOLDER

It is all-MiniLM-L6-v2 in float on ONNX Runtime, with logistic regression. It prints its test score,
and the time that it takes to label FOLDER/texts.csv. What it learns is kept in FOLDER.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import tokenizers
from sets import DEFAULT_SPEED_SETS
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from textmill.arrays import Floats
from textmill.neural.checkpoint import ONNX, find_checkpoint
from textmill.system.environment import cores

MAX_TOKENS = 256  # as in Sentence Transformers
BATCH_TEXTS = 32
SCORERS = {"macro_f1": "f1_macro", "macro_recall": "recall_macro"}  # scikit-learn's names


class MiniLM:
    """Encodes batches of texts of similar length, one batch on each core."""

    def __init__(self) -> None:
        checkpoint = find_checkpoint("Xenova/all-MiniLM-L6-v2", ONNX)
        tokenizer = tokenizers.Tokenizer.from_str(checkpoint.tokenizer().decode())
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(checkpoint.weights, options)

    def encode(self, texts: list[str]) -> Floats:
        encodings = self._tokenizer.encode_batch(texts)
        ids = [each.ids[:-1][: MAX_TOKENS - 1] + each.ids[-1:] for each in encodings]
        order = np.argsort([len(each) for each in ids])
        starts = range(0, len(ids), BATCH_TEXTS)
        batches = [[ids[row] for row in order[at : at + BATCH_TEXTS]] for at in starts]
        with ThreadPoolExecutor(cores()) as threads:
            return np.concatenate(list(threads.map(self._pooled, batches)))[np.argsort(order)]

    def _pooled(self, batch: list[list[int]]) -> Floats:
        ids = np.array([each + [0] * (len(batch[-1]) - len(each)) for each in batch])
        mask = (ids > 0).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums = np.einsum("rtw,rt->rw", self._session.run(None, inputs)[0], mask.astype(np.float32))
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    data, data_set, folder = Path(sys.argv[1]), DEFAULT_SPEED_SETS[sys.argv[2]], Path(sys.argv[3])
    encoder, saved = MiniLM(), folder / "minilm.joblib"
    if not saved.exists():
        train, test = data_set.read(data, "train"), data_set.read(data, "test")
        scorer = get_scorer(SCORERS.get(data_set.metric, data_set.metric))
        choices = {"C": [3, 30]}
        search = GridSearchCV(LogisticRegression(max_iter=300), choices, scoring=scorer, cv=2)
        head = search.fit(encoder.encode(train["text"].tolist()), train["label"]).best_estimator_
        score = scorer(head, encoder.encode(test["text"].tolist()), test["label"])
        joblib.dump((head, score), saved)
    head, score = joblib.load(saved)
    texts = pd.read_csv(folder / "texts.csv", keep_default_na=False, dtype=str)[data_set.text]
    encoder.encode(texts[:100].tolist())
    started, cpu_started = time.perf_counter(), time.process_time()
    head.predict(encoder.encode(texts.tolist()))
    clock, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    print(json.dumps({"score": score, "texts": len(texts), "clock": clock, "cpu": cpu}))


if __name__ == "__main__":
    with threadpool_limits(1):  # spinning BLAS threads would be charged as its processor time
        main()

"""The decimal mark and date order of training hold wherever the model is used."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc.scoring_server import invocations

import textmill
from tests.commands import run
from textmill.api import open_registry


def test_a_row_has_one_answer_everywhere(project):
    large = np.arange(120) % 2 == 1
    pd.DataFrame(
        {
            "text": [f"order {number // 2}" for number in range(120)],
            "price": [f"1.{200 + n}" if big else f"1,{n}" for n, big in enumerate(large)],
            "day": [f"{1 + n % 12}/{1 + n // 2 % 28}/2024" for n in range(120)],
            "label": np.where(large, "large", "small"),
        }
    ).to_csv("orders.csv", sep=";", index=False)
    flags = ["--feature", "price", "--feature", "day", "--preset", "fast", "--trials", 1]
    assert run("train", "orders.csv", *flags, "--json").json["promoted"]

    row = {"text": "order 1", "price": "1.234", "day": "01/02/2024"}
    model = textmill.load("orders")
    plain = [row | {"price": price, "day": "2024-01-02"} for price in (1234, "1,234")]
    expected = model.predict_proba(plain)
    assert model.predict(plain).tolist() == ["large", "small"]

    version = open_registry().resolve("orders")
    loaded = mlflow.pyfunc.load_model(str(open_registry().folder(version)))
    for sent, scores in zip([row, row | {"price": 1.234}], expected, strict=True):
        (project / "one.jsonl").write_text(json.dumps(sent))
        body = json.dumps({"dataframe_records": [sent]})
        reply = invocations(body, "application/json", loaded, loaded.metadata.get_input_schema())
        answers = [
            run("predict", "orders", "--input", "one.jsonl", "--json").json,
            *loaded.predict(pd.DataFrame([sent])),
            *json.loads(reply.response)["predictions"],
        ]
        assert model.predict_proba([sent])[0] == pytest.approx(scores)
        for answer in answers:
            assert list(answer["scores"].values()) == pytest.approx(scores)

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import mlflow
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

from tests.store.samples import ROOT, free_port, python, serving, tiny_model, train
from textmill.api import open_registry

FEATURES = {"count": "number", "shop": "category", "day": "date", "at": "time", "tags": "list"}
OTHERS = {"shop": 7, "day": "2024-05-01", "at": "10:30", "tags": "a"}


@pytest.fixture
def folder_name():
    return "my store 50% é"  # MLflow's loader decodes a path twice, so it cannot take `%41`


def answers(model, data):
    return model.answers(model.inputs.batch(data))


def post(loaded, body, content_type="application/json"):
    body = body if isinstance(body, str) else json.dumps(body)
    reply = invocations(body, content_type, loaded, loaded.metadata.get_input_schema())
    return json.loads(reply.response)["predictions"]


@pytest.mark.parametrize("multilabel", [False, True])
def test_texts_in_every_shape(home, multilabel):
    model = tiny_model(multilabel=multilabel)
    loaded = mlflow.pyfunc.load_model(train(model=model).source)
    texts = ["007", "null", "a longer text"]
    expected = answers(model, texts)

    assert loaded.predict(texts) == expected
    assert loaded.predict(pd.DataFrame({"id": [1, 2, 3], "text": texts}, [5, 5, 0])) == expected
    assert post(loaded, {"inputs": texts}) == expected
    assert post(loaded, {"instances": [{"text": text} for text in texts]}) == expected
    assert post(loaded, {"dataframe_records": [{"text": None}]}) == answers(model, [""])
    assert post(loaded, "id,text\n1,007\n2,1.50\n", "text/csv") == answers(model, ["007", "1.50"])
    assert len(loaded.predict(loaded.input_example)) == 1
    with pytest.raises(MlflowException, match="needs the column 'text'"):
        loaded.predict(pd.DataFrame({"body": texts}))


def test_feature_columns_in_any_order_and_with_gaps(home):
    model = tiny_model(features=FEATURES)
    version = train(model=model)
    loaded = mlflow.pyfunc.load_model(version.source)
    rows = [OTHERS | {"count": 4, "text": "hi"}, OTHERS | {"count": None, "text": "hi"}]
    expected, table = answers(model, rows), pd.DataFrame(rows)
    assert expected[0] != expected[1]

    assert loaded.predict(table) == expected
    assert loaded.predict(table.astype({"count": "Int64", "shop": "category"})) == expected
    assert loaded.predict(["hi"]) == expected[1:]
    assert post(loaded, {"dataframe_records": rows}) == expected
    assert post(loaded, table.to_csv(index=False), "text/csv") == expected
    assert len(loaded.predict(loaded.input_example)) == 1
    suffixes = {path.suffix for path in open_registry().folder(version).rglob("*")}
    assert suffixes == {"", ".json", ".npy", ".txt", ".yaml"}


def test_nothing_from_the_working_directory_is_saved(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    for name in ("pyproject.toml", "uv.lock", ".python-version", "requirements.txt", ".env"):
        Path(name).write_text("# hunter2")
    train()
    saved = [path for path in home.rglob("*") if path.is_file()]
    assert [path.name for path in saved if b"hunter2" in path.read_bytes()] == []


@pytest.mark.integration
def test_mlflow_loads_and_serves_the_champion(home, tmp_path):
    train(promote=True)
    expected = answers(tiny_model(), ["007", "a longer text"])
    os.environ["MLFLOW_TRACKING_URI"] = open_registry().store.uri
    process = python(
        "import json, mlflow\nmodel = mlflow.pyfunc.load_model('models:/spam@champion')\n"
        "print(json.dumps(model.predict(['007', 'a longer text'])))"
    )
    assert json.loads(process.communicate()[0]) == expected

    (tmp_path / "sitecustomize.py").write_text("import tests.store.samples")  # the scorer's kind
    os.environ["PYTHONPATH"] = f"{tmp_path}{os.pathsep}{ROOT}"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    port = free_port()
    command = f"mlflow models serve -m models:/spam@champion --env-manager local --port {port}"
    with serving(subprocess.Popen(command.split()), f"http://127.0.0.1:{port}/ping"):
        for request in (
            {"json": {"inputs": ["007", "a longer text"]}},
            {"content": "text\n007\na longer text\n", "headers": {"content-type": "text/csv"}},
        ):
            reply = httpx.post(f"http://127.0.0.1:{port}/invocations", trust_env=False, **request)
            assert reply.json() == {"predictions": expected}

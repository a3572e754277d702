"""textmill-light, built from this checkout and installed in clean environments."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import numpy as np
import pytest
from packaging.requirements import Requirement

import textmill
from tests.commands import run
from tests.models_by_hand import SAMPLE, fit_model, sample
from tests.neural.tiny import tiny_encoder
from tests.test_install import ROOT, UV, call
from textmill.data.inputs import Inputs
from textmill.system.install import LIGHT_EXTRAS

MOST_PACKAGES, MOST_BYTES = 30, 600e6
TEXTS, LABELS = sample()
# Runs the command line where only the standard library and the listed packages can be imported.
RESTRICTED = """
import sys
from importlib.metadata import packages_distributions
listed = set(sys.argv.pop(1).split())
for module, packages in packages_distributions().items():
    if module != "textmill" and not listed & {p.lower().replace("_", "-") for p in packages}:
        sys.modules.setdefault(module, None)
import textmill.serving.server
from textmill.cli import main
main()
"""


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def listed_packages():
    lines = (ROOT / "light" / "requirements.txt").read_text().splitlines()
    return [line for line in lines if line[:1].isalpha()]


def test_the_two_distributions_agree():
    full, light = project(ROOT), project(ROOT / "light")
    assert (full["version"], full["requires-python"]) == (
        light["version"],
        light["requires-python"],
    )

    def versions(project):
        lists = [project["dependencies"], *project["optional-dependencies"].values()]
        return {r.name: r.specifier for each in lists for r in map(Requirement, each)}

    ours, theirs = versions(light), versions(full)
    assert {name for name in ours if ours[name] != theirs.get(name)} == {"httptools", "uvloop"}
    assert set(LIGHT_EXTRAS.values()) == set(light["optional-dependencies"])
    assert len(listed_packages()) + 1 <= MOST_PACKAGES


def test_predicting_and_serving_import_only_the_listed_packages(tmp_path):
    rows = [{"text": text, "at": f"2024-01-{n % 28 + 1:02}"} for n, text in enumerate(TEXTS)]
    classifier = textmill.Classifier()
    classifier.model_ = fit_model(rows, LABELS, Inputs(["text"], {"at": "date"}))
    folder, file = classifier.export(tmp_path / "model"), tmp_path / "new.jsonl"
    file.write_text(
        '{"text": "late parcel \\ud83d", "at": "3 March 2024"}\n{"text": 1.5, "at": ""}'
    )
    arguments = ["predict", folder, "--input", file, "--explain"]
    printed = call(sys.executable, "-c", RESTRICTED, " ".join(listed_packages()), *arguments)
    assert printed == run(*arguments).out


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(UV, "build", "--quiet", "--out-dir", folder, ROOT / "light")
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes an empty environment, `env`, and returns a function that runs `uv pip` on it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("TEXTMILL_HOME", "no-store")
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))
    call(UV, "venv", "--quiet", "--python", sys.executable, "env")
    return lambda *arguments: call(UV, "pip", *arguments, "--python", "env/bin/python")


def fails(*arguments):
    command = ["env/bin/textmill-light", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 2, ended.stderr
    return ended.stderr


@pytest.mark.integration
def test_the_smallest_install_serves_an_exported_encoder_model(install, wheel, tmp_path):
    install("install", "--no-deps", wheel, "-r", ROOT / "light" / "requirements.txt")
    assert len(json.loads(install("list", "--format", "json"))) <= MOST_PACKAGES

    # The tiny encoder sees letters, and these n-grams see nothing, so the encoder is chosen.
    labels = [text.count("e") > len(text) / 10 for text in TEXTS]
    encoder, search = tiny_encoder(tmp_path / "encoder"), {"words": "6", "chars": None}
    classifier = textmill.Classifier("balanced", trials=2, encoder=encoder, search=search)
    classifier.fit(TEXTS, labels).export("model", name="tickets")
    assert classifier.model_.first_encoder
    Path(encoder).rename("gone")

    command = ["env/bin/textmill-light", "serve", "model", "--port", "0", "--workers", "2"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "TEXTMILL_CACHE": "no-cache"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=offline) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                reply = http.post("/models/tickets/predict", json={"texts": TEXTS}).json()
                for path in ("/", "/docs", "/openapi.json", "/models", "/metrics", "/health"):
                    assert http.get(path).status_code == 200, path
        finally:
            server.terminate()
    served = [list(answer["scores"].values()) for answer in reply["predictions"]]
    np.testing.assert_allclose(served, classifier.predict_proba(TEXTS), atol=1e-6)

    source = ["--input", str(SAMPLE)]
    assert call(command[0], "predict", "model", *source) == run("predict", "model", *source).out
    assert "`files` extra" in fails("predict", "model", *source, "--output", "scored.parquet")
    assert "needs the full `textmill` package" in fails("train", "rows.csv")
    assert not {"no-store", "no-cache"} & {path.name for path in tmp_path.iterdir()}
    # By now this includes the bytecode and the compiled loops that running has added.
    files = (file for file in Path("env").rglob("*") if not file.is_symlink())
    assert sum(file.stat().st_size for file in files) <= MOST_BYTES


@pytest.mark.integration
def test_either_distribution_can_be_removed_from_beside_the_other(install, wheel):
    def works(command):
        return "predict" in call(f"env/bin/{command}", "--help")

    install("install", wheel, "--constraint", ROOT / "constraints.txt")
    names = {package["name"] for package in json.loads(install("list", "--format", "json"))}
    assert not names & {"mlflow", "prefect", "great-expectations", "optuna", "tensorflow"}
    assert "train" not in call("env/bin/textmill-light", "--help")

    full = ["install", "--no-deps", f"textmill @ git+{ROOT.as_uri()}"]
    install(*full)
    assert "train" in call("env/bin/textmill-light", "--help"), "the full one's code is found first"
    install("uninstall", "textmill")
    assert works("textmill-light")
    install(*full)
    install("uninstall", "textmill-light")
    assert works("textmill")

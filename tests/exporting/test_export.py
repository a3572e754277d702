"""An export answers as its version does, with no store, and holds nothing of the training rows."""

import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import textmill
from tests.commands import run
from tests.models_by_hand import fit_model, sample
from tests.neural.tiny import tiny_encoder
from tests.serving.running import ODD_LABELS, eventually, running
from textmill import parts
from textmill.api import open_registry
from textmill.data.batch import Batch
from textmill.data.inputs import Inputs
from textmill.exporting.card import model_card
from textmill.exporting.folder import Export, find_source
from textmill.exporting.writing import write_export
from textmill.features.columns import TreeColumns
from textmill.neural.download import PINNED
from textmill.neural.hub import open_encoder
from textmill.neural.scorers import UNKNOWN, FineTuned, WordLstm

STORES = Path(__file__).parents[1] / "stores"


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    """The store that release 0.3.0 wrote."""
    folder = tmp_path_factory.mktemp("old")
    with tarfile.open(STORES / "format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def version(old_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXTMILL_HOME", str(old_store / "mlruns"))
    return open_registry().resolve("ngrams")


@pytest.fixture(scope="module")
def model():
    return fit_model(*sample())


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_every_model_of_an_earlier_release_answers_alike_with_no_store(
    old_store, version, monkeypatch
):
    stored = json.loads((old_store / "answers.json").read_text())
    for reference in stored["answers"]:
        textmill.export(reference, Path("out", reference))
    Path("out").rename("moved")
    monkeypatch.setenv("TEXTMILL_HOME", "none")
    for reference, answers in stored["answers"].items():
        found = textmill.load(f"moved/{reference}").predict_proba(pd.DataFrame(stored["questions"]))
        np.testing.assert_allclose(found, answers["probabilities"], atol=1e-4, err_msg=reference)
    assert not Path("none").exists()
    assert {file.suffix for file in contents("moved")} <= {".md", ".json", ".npy", ".bin"}
    kinds = {json.loads(f.read_bytes())["root"]["part"] for f in Path().rglob("manifest.json")}
    assert kinds == {"model"}


def test_the_command_writes_a_card_and_predict_takes_the_folder(version):
    assert "Exported ngrams/2 to ./model" in run("export", "ngrams", "model").out
    card = Path("model/README.md").read_text()
    assert f"| macro_f1 | {version.score:.1%} |" in card
    assert "| text | text |" in card
    assert "| Class | Precision |" in card
    assert all(f"\n| {label} | " in card for label in textmill.load("model").classes)
    assert version.tags["data"] not in card

    Path("new.csv").write_text("text\nmy parcel is late\n")
    for arguments in (["my parcel is late", "--json"], ["--input", "new.csv"]):
        assert run("predict", "model", *arguments) == run("predict", "ngrams", *arguments)
    refused = run("predict", "model", "--input", "new.csv", "--output", "model/export.json")
    assert "would overwrite an input" in refused.err


def test_a_name_in_the_store_wins_over_a_folder_of_that_name(version, model):
    write_export(Path("ngrams"), model, version, {})
    assert not isinstance(find_source("ngrams"), Export)
    assert isinstance(find_source("./ngrams"), Export)
    assert isinstance(find_source(Path("ngrams")), Export)


def test_no_cell_of_a_training_row_is_exported(version):
    texts, labels = sample()
    senders = [f"{label}{n % 40}@example.com" for n, label in enumerate(labels)]
    senders[0] = "once@example.com"
    rows = [{"text": f"{t} zebrafish", "from": s} for t, s in zip(texts, senders, strict=True)]
    model = fit_model(rows, labels, Inputs(["text"], {"from": "category"}))
    write_export(Path("model"), model, version, {})
    written = b"".join(contents("model").values())
    assert b"example.com" not in written
    assert b"zebrafish" not in written
    assert (textmill.load("model").predict_proba(rows) == model.predict_proba(rows)).all()

    batch, trees = model.inputs.batch(rows), TreeColumns({"from": "category"})
    trees = trees.fit(trees.extract(batch))
    assert "example.com" not in repr(parts.redact(trees))
    np.testing.assert_array_equal(parts.redact(trees).transform(batch), trees.transform(batch))


@pytest.fixture
def encoder(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))
    return open_encoder(tiny_encoder(tmp_path / "private" / "tiny"))


def test_a_redacted_lstm_knows_its_words_only_by_their_hashes(encoder):
    lstm = WordLstm((UNKNOWN, "zebrafish", "late"), encoder.network)
    redacted, batch = parts.redact(parts.redact(lstm)), Batch(["late zebrafish again"])
    assert not {"zebrafish", "late"} & set(redacted.vocabulary)
    np.testing.assert_array_equal(redacted.scores(batch), lstm.scores(batch))


def test_the_card_names_each_encoder_and_its_licence_but_not_its_path(
    version, model, encoder, monkeypatch
):
    def with_encoder(encoder):
        size = len(model.classes)
        return replace(model, scorer=FineTuned(encoder, np.ones((8, size)), np.zeros(size)))

    assert "| not known" in model_card(with_encoder(encoder), version, {})
    Path(encoder.name, "README.md").write_text("---\nlicense: cc-by-4.0\n---\n")
    write_export(Path("model"), with_encoder(encoder), version, {})
    assert f"| tiny | {encoder.revision[:12]} | cc-by-4.0 |" in Path("model/README.md").read_text()
    assert b"private" not in b"".join(contents("model").values())
    monkeypatch.setattr("huggingface_hub.model_info", None)  # the defaults need no network
    for name in {name for name in PINNED if not name.startswith("Xenova/")}:
        card = model_card(with_encoder(replace(encoder, name=name)), version, {})
        assert card.endswith(("| mit |\n", "| apache-2.0 |\n")), name


def test_the_card_says_how_the_model_was_scored(version, model):
    assert "scores on held-out rows" in model_card(model, version, {})
    tags = version.tags | {"cross_validated": "True", "scored_rows": "1200"}
    card = model_card(model, replace(version, tags=tags), {})
    assert "in cross-validation on 1,200 training rows" in card
    assert "has not been scored" in model_card(model, replace(version, tags={}), {})


def test_a_class_name_stays_text_in_the_card(version):
    card = model_card(fit_model([*ODD_LABELS.values()] * 8, [*ODD_LABELS] * 8), version, {})
    assert "<img" not in card
    assert "\x1b" not in card
    assert "| رياضة |" in card


@pytest.mark.parametrize(
    "name", ["target", "target/README.md", "target/export.json", "target/.git"]
)
def test_only_an_export_is_overwritten(version, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("{}")
    output = run("export", "ngrams", "target")
    assert output.status == 2
    assert "new or empty folder" in output.err
    assert contents(".") == {Path(name): b"{}"}


def test_a_new_export_replaces_the_old_one_whole_or_not_at_all(version, model, monkeypatch):
    folder = Path("model")
    write_export(folder, model, version, {})
    (folder / "Dockerfile").write_text("mine")
    write_export(folder, model, replace(version, number=9), {})
    assert Export(folder).resolve().number == 9
    assert set(folder.iterdir()) == {*Export(folder).files(), folder / "Dockerfile"}

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    before = contents(folder)
    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_export(folder, model, version, {})
    assert contents(folder) == before


def test_a_folder_that_is_not_a_whole_export_is_named(version, model):
    assert "There is no folder './model'" in run("predict", "./model", "text").err
    Path("model").mkdir()
    assert "has no export.json" in run("predict", "./model", "text").err
    write_export(Path("model"), model, version, {})
    shutil.rmtree(Export(Path("model")).resolve().source)
    assert "cannot be read" in run("predict", "./model", "text").err
    Path("model/export.json").write_text('{"format": "textmill export 2"}')
    assert "does not know the format" in run("predict", "./model", "text").err


def test_a_server_follows_its_folder_and_makes_no_store(version, model, monkeypatch):
    write_export(Path("model"), model, version, {})
    monkeypatch.setenv("TEXTMILL_HOME", "none")
    with running(open_registry(), ["./model"], prediction_log=Path("log.jsonl")) as server:
        answer = server.predict("ngrams", texts=["my parcel is late"]).json()
        assert (answer["version"], answer["predictions"][0]["label"]) == (2, "delivery")
        write_export(Path("model"), model, replace(version, number=9), {})
        eventually(lambda: server.predict(texts=["late"]).json()["version"] == 9)
    assert "my parcel is late" in Path("log.jsonl").read_text()
    assert not Path("none").exists()

import json

import numpy as np
import pandas as pd
import pytest

from tests.commands import run
from tests.corpus import TOPICS, corpus
from textmill.annotation import pool
from textmill.api import open_registry
from textmill.config.job import Job
from textmill.data.labelled_rows import read_rows
from textmill.data.lineage import read_lineage
from textmill.data.roles import read_job_data
from textmill.data.split import split
from textmill.feedback.database import LabelStore

ROWS = corpus(400, vocabulary=6)


def read(path="sheet.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def label(*arguments):
    output = run("label", "tickets", "--no-encoder", "--output", "sheet.csv", *arguments)
    assert output.status == 0, output.err
    return read()


def send_back(sheet, labels):
    sheet.assign(label=labels).to_csv("sheet.csv", index=False)
    output = run("feedback", "tickets", "sheet.csv", "--yes")
    assert output.status == 0, output.err


def test_rows_go_out_and_come_back_with_their_texts_ids_and_origins(folder):
    texts = "@shop " + ROWS["text"]  # a spreadsheet would take it for a formula
    table = pd.DataFrame({"id": "T-" + ROWS.index.astype(str), "body": texts, "channel": "web"})
    table.to_csv("texts.csv", index=False)
    (folder / "classes.txt").write_text("billing: about money\ndelivery\nreturns\n")
    sheet = label("--input", "texts.csv", "--classes", "classes.txt", "--next", 20)

    assert list(sheet)[:4] == ["id", "body", "channel", "label"]
    assert set(sheet["label"]) == {""}
    assert LabelStore("tickets").classes() == {
        "billing": "about money",
        "delivery": "",
        "returns": "",
    }
    is_sampled = sheet["textmill:origin"] == "sampled"
    assert is_sampled.sum() == 4
    assert ((sheet["textmill:suggestion"] == "") == is_sampled).all()

    sheet.assign(label="billing").to_csv("sheet.csv", index=False)
    again = run("label", "tickets", "--input", "texts.csv", "--next", 5, "--output", "sheet.csv")
    assert "not stored yet" in again.err
    send_back(sheet, "billing")
    text_of = dict(zip(table["id"], texts, strict=True))
    assert [(e.row.id, e.row.text, e.origin) for e in LabelStore("tickets").current()] == [
        (id, text_of[id], origin)
        for id, origin in zip(sheet["id"], sheet["textmill:origin"], strict=True)
    ]
    rest = label("--input", "texts.csv", "--next", 1000)
    assert sorted([*rest["id"], *sheet["id"]]) == sorted(table["id"])


def test_a_sheet_is_written_over_only_when_its_labels_are_stored_under_any_ids():
    def write(*arguments):
        return run("label", "tickets", "--no-encoder", "--output", "sheet.csv", *arguments)

    ROWS[["text"]].assign(id=ROWS.index + 1).to_csv("texts.csv", index=False)
    sheet = label("--input", "texts.csv", "--next", 60).assign(label=list(TOPICS * 20))
    sheet.to_csv("sheet.csv", index=False)
    assert run("feedback", "tickets", "sheet.csv", "--yes", "--id", "none").status == 0
    sheet.assign(label="billing").to_csv("sheet.csv", index=False)
    assert "not stored yet (40)" in write("--input", "texts.csv", "--next", 5).err
    sheet.to_csv("sheet.csv", index=False)
    assert write("--doubts").status == 0


def test_an_id_or_a_text_that_a_spreadsheet_would_alter_still_comes_back():
    texts = ["'@shop hello", "@shop hello again", "a plain text"]
    ids = ["T-1", "1234567890123456789", "007"]
    pd.DataFrame({"id": ids, "text": texts}).to_csv("texts.csv", index=False)
    sheet = label("--input", "texts.csv", "--next", 3)
    assert sheet["textmill:id"].str.startswith("t-").all()
    send_back(sheet.assign(id="1.23E+18"), "billing")
    assert {each.row.text for each in LabelStore("tickets").current()} == set(texts)


def test_the_random_rows_do_not_depend_on_what_was_picked_or_on_the_order(monkeypatch, folder):
    drawn = []
    for name, rows, labels in (("a", ROWS, "billing"), ("b", ROWS[::-1], list(TOPICS * 10))):
        monkeypatch.setenv("TEXTMILL_HOME", str(folder / name))
        rows[["text"]].to_csv("texts.csv", index=False)
        (folder / "sheet.csv").unlink(missing_ok=True)
        send_back(label("--input", "texts.csv", "--next", 30), labels)
        sheet = label("--input", "texts.csv", "--next", 200)
        drawn.append([list(rows["text"]) for _, rows in sheet.groupby("textmill:origin")])
    (sampled_a, selected_a), (sampled_b, selected_b) = drawn
    assert sampled_a == sampled_b
    assert selected_a != selected_b


def test_picks_do_not_depend_on_the_random_rows_that_score_them(monkeypatch, folder):
    ROWS[["text"]].to_csv("texts.csv", index=False)
    (folder / "classes.txt").write_text("\n".join(TOPICS))
    answers, picks = dict(zip(ROWS["text"], ROWS["label"], strict=True)), []
    for name in TOPICS[:2]:
        monkeypatch.setenv("TEXTMILL_HOME", str(folder / name))
        (folder / "sheet.csv").unlink(missing_ok=True)
        sheet = label("--input", "texts.csv", "--classes", "classes.txt", "--next", 30)
        is_sampled = sheet["textmill:origin"] == "sampled"
        send_back(sheet, sheet["text"].map(answers).mask(is_sampled, name))
        picks.append(list(label("--input", "texts.csv", "--next", 20)["text"]))
    assert picks[0] == picks[1]


def test_picks_are_unlike_each_other_and_find_what_has_no_example(folder):
    known = corpus(120, TOPICS[:2], vocabulary=6)
    copies = [f"please unsubscribe me from this newsletter now{' ' + '.' * n}" for n in range(60)]
    rare = [f"{word} refund for my broken kettle" for word in ("a", "the", "no", "full", "any")]
    blank = [*corpus(300, TOPICS[:2], seed=1, vocabulary=6)["text"], *copies, *rare]
    pd.concat([known, pd.DataFrame({"text": blank})]).to_csv("texts.csv", index=False)
    (folder / "classes.txt").write_text("refund: for something broken\n")

    sheet = label("--input", "texts.csv", "--classes", "classes.txt", "--next", 15)
    picked = sheet[sheet["textmill:origin"] == "selected"]
    assert picked["text"].iloc[0] in rare
    assert 1 <= picked["text"].isin(copies).sum() <= 2
    assert not sheet["text"].isin(known["text"]).any()


def test_a_large_file_is_sampled_with_the_usual_share_of_random_rows(monkeypatch):
    monkeypatch.setattr(pool, "MAX_POOL_ROWS", 50)
    ROWS[["text"]].to_csv("texts.csv", index=False)
    origins = label("--input", "texts.csv", "--next", 400)["textmill:origin"]
    assert origins.value_counts().to_dict() == {"selected": 40, "sampled": 10}


def test_from_the_prediction_log_marked_answers_come_first(folder):
    def line(number, text):
        fields = {"time": "2026-03-02T10:00:00.000+00:00", "model": "tickets", "version": 1}
        fields |= {"label": "billing", "scores": {"billing": 0.6, "returns": 0.4}}
        fields |= ({"check": True} if number % 10 == 0 else {}) | {"id": f"L-{number}"}
        record = {"text": text} | {f"textmill:{key}": value for key, value in fields.items()}
        return json.dumps(record, separators=(",", ":")) + "\n"

    (folder / "seen.jsonl").write_text("".join(line(*each) for each in ROWS["text"][:100].items()))
    sheet = label("--input", "seen.jsonl", "--next", 15)
    assert set(sheet["textmill:id"][:10]) == {f"L-{number}" for number in range(0, 100, 10)}
    assert list(sheet["textmill:origin"]) == ["sampled"] * 10 + ["selected"] * 5

    send_back(sheet, "returns")
    assert all(each.prediction for each in LabelStore("tickets").current())
    assert list(label("--next", 100)["textmill:origin"]) == ["selected"] * 85


def changed_labels(rows):
    changed = np.arange(len(rows)) % 10 == 0
    other = [TOPICS[TOPICS.index(name) - 1] for name in rows["label"]]
    return rows.assign(label=np.where(changed, other, rows["label"])), set(rows["text"][changed])


@pytest.mark.integration
def test_doubts_find_changed_labels_but_no_held_out_row_and_none_twice(project):
    rows = corpus(1200, vocabulary=6)
    noisy, changed = changed_labels(rows)
    noisy.to_csv("tickets.csv", index=False)
    assert run("train", "tickets.csv", "--preset", "fast", "--trials", 1).status == 0
    registry = open_registry()
    lineage = read_lineage(registry.folder(registry.resolve("tickets/1")))
    learned = set(
        rows["text"][np.isin(pool.keys_of(rows["text"]), lineage.learned_keys.astype(str))]
    )
    assert changed - learned

    sheet = label("--doubts")
    doubted = set(sheet["text"])
    assert doubted <= learned
    assert len(doubted & changed) > 0.9 * max(len(doubted), len(changed & learned))
    given = dict(zip(noisy["text"], noisy["label"], strict=True))
    assert list(sheet["textmill:current"]) == [given[text] for text in sheet["text"]]

    send_back(sheet[:40], [*sheet["textmill:suggestion"][:20], *sheet["textmill:current"][20:40]])
    assert {(e.source, e.origin) for e in LabelStore("tickets").current()} == {
        ("doubts", "sampled")
    }
    assert set(label("--doubts")["text"]).isdisjoint(sheet["text"][:40])


def test_doubts_offer_no_row_that_training_would_hold_out():
    noisy, changed = changed_labels(corpus(1200, vocabulary=6))
    noisy.to_csv("texts.csv", index=False)
    job = Job(name="tickets", data="texts.csv")
    held_out = set(
        split(read_rows(read_job_data(job), job).dataset(), None, job).held_out.batch.texts
    )
    doubted = set(label("--doubts", "--input", "texts.csv")["text"])
    assert changed & held_out and not doubted & held_out
    assert len(doubted & changed) > 0.9 * max(len(doubted), len(changed - held_out))


def test_doubts_need_only_stored_labels_and_take_several_for_a_row():
    first, second = corpus(400, vocabulary=4), corpus(400, ("urgent", "calm"), 1, vocabulary=4)
    labels = [[a, b] for a, b in zip(first["label"], second["label"], strict=True)]
    labels[:10] = [each[:1] for each in labels[:10]]
    texts = first["text"] + " " + second["text"]
    pd.DataFrame({"text": texts, "label": labels}).to_json(
        "rows.jsonl", orient="records", lines=True
    )
    assert run("feedback", "tickets", "rows.jsonl", "--yes").status == 0

    sheet = label("--doubts")
    assert sheet["text"].isin(texts[:10]).sum() >= 8
    assert len(sheet) <= 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--input", "texts.csv", "--next", 5], "--output FILE"),
        (["--input", "texts.csv", "--output", "a.csv"], "--next N"),
        (["--input", "texts.csv", "--next", 5, "--output", "texts.csv"], "would overwrite"),
        (["--input", "texts.csv", "--next", 5, "--output", "a.csv"], "nothing to label"),
        (["--next", 5, "--output", "a.csv"], "--input FILE"),
        (["--doubts", "--output", "a.csv"], "no labels yet"),
        (["--input", "texts.csv", "--host", "0.0.0.0"], "needs an API key"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    ROWS.to_csv("texts.csv", index=False)
    output = run("label", "tickets", *arguments)
    assert output.status == 2
    assert message in output.err

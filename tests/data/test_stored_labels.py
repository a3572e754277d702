"""Training data from class names, unlabelled rows and stored labels."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from tests.corpus import TOPICS, corpus
from tests.training.searching import job_of
from textmill.config.reading import ReadOptions
from textmill.data.cells import as_text
from textmill.data.labelled_rows import read_rows
from textmill.data.labels.classes_file import read_classes
from textmill.data.lineage import Lineage
from textmill.data.reading import as_text_frame
from textmill.data.split import split
from textmill.data.stored_labels import StoredLabels
from textmill.errors import InputError
from textmill.evaluation.scoring import read_test_files
from textmill.feedback.records import Row, StoredLabel
from textmill.feedback.unlabelled import with_unlabelled_files
from textmill.promotion.changes import Changes
from textmill.promotion.large_changes import changed_rows, lost_classes

ROWS = corpus(1300)
LISTED = StoredLabels(classes=dict.fromkeys(TOPICS, ""))


def stored(frame, origin="selected", source="page"):
    return [
        StoredLabel(
            Row.of({name: cell for name, cell in row.items() if name != "label"}, ["text"]),
            tuple(row["label"].split("|")),
            origin,
            number=0,
            time=datetime.now(UTC),
            source=source,
        )
        for row in frame.to_dict("records")
    ]


def dataset(frame, labels=(), champion=None, **settings):
    known = labels if isinstance(labels, StoredLabels) else StoredLabels(labels)
    return read_rows(as_text_frame(frame), job_of(**settings), champion, known).dataset()


def lineage(data):
    return Lineage.of(data, data, "macro_f1", None)


def objections(old, new):
    changes = Changes.between(lineage(old), lineage(new), np.empty(0, np.uint64))
    return " ".join(lost_classes(changes) + changed_rows(changes))


@pytest.mark.parametrize(
    ("content", "classes"),
    [
        ("\ufeffa\r\n\r\n b : about b: mostly \r\nA\r\n", {"a": "", "b": "about b: mostly"}),
        ("x:y\nz:\n", {"x:y": "", "z": ""}),
        (
            '"Bills: fees": extra\n"b: one, two"\nc\tsee',
            {"Bills: fees": "extra", "b": "one, two", "c": "see"},
        ),
    ],
)
def test_a_classes_file_is_read_as_people_type_it(tmp_path, content, classes):
    (tmp_path / "classes.txt").write_bytes(content.encode())
    assert read_classes(str(tmp_path / "classes.txt"), ReadOptions()) == classes


@pytest.mark.parametrize(
    ("content", "words"),
    [("\n", "no classes"), ("a\n: b", "Line 2"), ("Bills: fees\nBills: refunds", "colon is part")],
)
def test_a_bad_classes_file_is_explained(tmp_path, content, words):
    (tmp_path / "classes.txt").write_text(content)
    with pytest.raises(InputError, match=words):
        read_classes(str(tmp_path / "classes.txt"), ReadOptions())


def test_only_a_column_that_holds_the_classes_is_the_label():
    frame = ROWS[:40].rename(columns={"label": "queue"}).assign(category=["web", "mail"] * 20)
    assert dataset(frame, LISTED).labelling.columns == ["queue"]
    data = dataset(frame.drop(columns="queue"), LISTED)
    assert (len(data), len(data.unlabelled), data.empty_classes) == (0, 40, list(TOPICS))
    answers = StoredLabels(classes={"yes": "", "no": ""})
    assert not len(dataset(ROWS[["text"]][:40].assign(paid=["yes", "no"] * 20), answers))


def test_a_stored_label_replaces_the_files_and_keeps_its_origin():
    frame = ROWS[:30].assign(label=[*ROWS.label[:20], *[""] * 10])
    given = ROWS.iloc[[0, 20, 40]].assign(label="RETURNS")
    labels = stored(given.assign(text=given.text.str.upper())) + stored(ROWS[21:22], "sampled")
    data = dataset(frame, labels)
    by_text = {text.lower(): row for row, text in enumerate(data.batch.texts)}
    rows = [by_text[text] for text in ROWS.text[[0, 20, 40, 21]]]
    assert (len(data), len(data.unlabelled), data.rows.stored.sum()) == (23, 8, 4)
    assert [data.labels[row] for row in rows[:3]] == [("returns",)] * 3
    assert data.rows.selected[rows].tolist() == [False, True, True, False]
    # The file catches up with the stored labels, and the selected rows stay selected.
    assert dataset(ROWS[:50], labels, lineage(data)).rows.selected.sum() == 2


def test_a_stored_label_is_for_one_set_of_features():
    frame = pd.DataFrame({"text": "ok", "label": ["a", "b"], "size": ["1", "2"]})
    data = dataset(frame, stored(frame[:1].assign(label="c", size="1.0")), feature="size")
    assert data.labels == [("c",), ("b",)]


def test_stored_labels_follow_the_jobs_class_names_and_may_be_multi_label():
    labels = StoredLabels(stored(ROWS[:2].assign(label=["a|b", "b"])), multilabel=True)
    data = dataset(ROWS[["text"]][:9], labels, class_names={"b": "z"})
    assert (data.multilabel, data.labels) == (True, [("a", "z"), ("z",)])


def test_few_sampled_rows_are_all_learned_unless_the_job_sets_the_share():
    data = dataset(ROWS[:600], stored(ROWS[600:]))
    parts = split(data, None, job_of())
    validated = np.concatenate([fold.validation for fold in parts.folding.folds()])
    assert (len(parts.train), len(parts.held_out), len(validated)) == (1300, 0, 600)
    assert not parts.train.rows.selected[validated].any()
    assert 90 < len(split(data, None, job_of(split={"share": 0.2})).held_out) < 150
    assert len(split(dataset(ROWS), None, job_of()).held_out) >= 200


def test_a_stored_label_with_no_date_is_the_newest():
    dated = ROWS[:100].assign(day=pd.date_range("2024-01-01", periods=100).astype(str))
    settings = {"split": {"time": "day", "share": 0.1}}
    data = dataset(dated, stored(ROWS[100:120], "sampled"), **settings)
    assert split(data, None, job_of(**settings)).held_out.rows.stored.tolist() == [True] * 12


def test_no_text_of_a_test_file_is_an_unlabelled_row(tmp_path):
    test = ROWS[:40].assign(label=[*ROWS.label[:30], *[""] * 10]).rename(columns={"label": "queue"})
    test.to_csv(tmp_path / "test.csv", index=False)
    ROWS[20:80].rename(columns={"text": "body"}).to_csv(tmp_path / "more.csv", index=False)
    job = job_of(unlabelled=str(tmp_path / "more.csv"))
    data, _ = with_unlabelled_files(dataset(ROWS[["text"]][:50], LISTED), job)
    read = read_test_files(
        [str(tmp_path / "test.csv")], data.inputs, data.labelling, data.classes, job
    )
    assert (len(data), len(data.unlabelled), len(read.data)) == (0, 80, 30)
    assert set(split(data, read.data, job).train.unlabelled.batch.texts) == set(ROWS.text[40:80])


def test_contradictions_need_a_person_unless_they_are_mended_doubts():
    before, wrong = (
        dataset(ROWS[:90]),
        ROWS[:90].query("label == 'billing'").assign(label="returns"),
    )
    assert "relabelled" in objections(before, dataset(ROWS[:90], stored(wrong[:5])))
    assert not objections(before, dataset(ROWS[:90], stored(wrong[:4])))
    assert not objections(before, dataset(ROWS[:90], stored(wrong, source="doubts")))


def test_a_few_deleted_labels_need_no_person_but_a_lost_database_does():
    labels = stored(ROWS[300:306].assign(label="rare")) + stored(ROWS[306:340])
    before = dataset(ROWS[:300], labels)
    assert not objections(before, dataset(ROWS[:300], labels[6:]))
    assert "40 of the 40 stored labels" in objections(before, dataset(ROWS[:300]))


def test_a_prediction_log_gives_unlabelled_rows_before_it_exists_and_while_it_is_written(tmp_path):
    log = tmp_path / "predictions.jsonl"
    data, job = dataset(ROWS[:20]), job_of(unlabelled=str(log), every="1d")
    assert "no texts for model yet" in with_unlabelled_files(data, job)[1][0]
    with pytest.raises(InputError, match="No file was found"):
        with_unlabelled_files(data, job_of(unlabelled=str(log)))
    fields = {"time": "2026-01-01T00:00:00Z", "model": "model", "version": 1, "label": "a"}
    answer = {f"textmill:{key}": value for key, value in (fields | {"scores": {"a": 1}}).items()}
    lines = [json.dumps({"text": text} | answer) for text in ROWS.text[10:31]]
    log.write_text("\n".join(lines)[:-30])
    assert set(with_unlabelled_files(data, job)[0].unlabelled.batch.texts) == set(ROWS.text[20:30])


def test_the_champions_listed_classes_stay_unless_their_rows_were_taken_away():
    champion = lineage(dataset(ROWS[:60], StoredLabels(classes=dict.fromkeys([*TOPICS, "x"], ""))))
    data = dataset(ROWS[:60].query("label != 'billing'"), champion=champion)
    assert data.classes == ["delivery", "returns", "x"]


def test_a_number_that_came_as_json_joins_a_file_with_decimal_commas():
    sent = pd.DataFrame(
        {"text": "new", "amount": [as_text(1.234)], "label": "billing"}, dtype=object
    )
    data = dataset(ROWS[:50].assign(amount="2,5"), stored(sent), feature=["amount"])
    assert data.batch.columns["amount"][-2:].tolist() == [2.5, 1.234]


def test_the_latest_list_of_classes_replaces_the_earlier_ones(tmp_path):
    mistyped = StoredLabels(classes=dict.fromkeys([*TOPICS, "retruns"], ""))
    champion, texts = lineage(dataset(ROWS[:60], mistyped)), ROWS[:60][["text"]]
    assert dataset(texts, LISTED, champion).classes == list(TOPICS)
    (tmp_path / "classes.txt").write_text("\n".join(TOPICS))
    mended = dataset(texts, mistyped, champion, classes=str(tmp_path / "classes.txt"))
    assert mended.classes == list(TOPICS)


def test_a_stored_cell_that_cannot_be_read_is_not_blamed_on_the_file():
    with pytest.raises(InputError, match=r"A stored label's row .* 'many'"):
        dataset(
            ROWS[:50].assign(amount="2"),
            stored(ROWS[50:51].assign(amount="many")),
            feature=["amount"],
        )

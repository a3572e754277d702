import json

import pandas as pd
import pytest

from tests.corpus import corpus
from tests.data.test_stored_labels import stored
from tests.training.searching import dataset_of, job_of
from textmill.data.lineage import Lineage
from textmill.data.reading import as_text_frame
from textmill.data.stored_labels import StoredLabels
from textmill.errors import InputError
from textmill.expectations.validation import validate

ROWS = corpus(200)


def checked(frame, champion=None, **settings):
    if champion is not None:
        data = dataset_of(champion)
        champion = Lineage.of(data, data, "macro_f1", None)
    return validate(as_text_frame(frame), job_of(**settings), champion)


def edited(column, rows, value):
    frame = ROWS.copy()
    frame.loc[rows, column] = value
    return frame


def test_a_few_unusable_rows_are_set_aside_with_their_numbers():
    frame = edited("text", [4, 9], " ")
    frame.loc[[20, 21, 22], "label"] = ""
    frame.loc[30, "text"] = "x" * 2_000_001
    data, validation = checked(frame)
    assert (len(data), validation.unlabelled, validation.problem) == (194, 3, None)
    assert validation.set_aside["row"].tolist() == ["5", "10", "31"]
    assert set(data.unlabelled.batch.texts) == set(ROWS.text[20:23])


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (edited("text", list(range(30)), ""), "The text is empty: row 1, row 2, row 3"),
        (ROWS.assign(label="same"), "same label"),
        (ROWS.assign(label=""), "No row has a label"),
        (ROWS.assign(label=range(200)), "Is 'label' an id column?"),
        (ROWS[:5], "at least 10"),
        (corpus(6300).assign(label=list(range(2100)) * 3), "at most 2,000"),
    ],
)
def test_data_that_cannot_be_trained_on_stops_the_run(frame, words):
    assert words in checked(frame)[1].problem


@pytest.mark.parametrize("columns", [["text"], ["id", "text"]])
def test_a_file_with_no_label_column_is_told_how_to_begin(columns):
    with pytest.raises(InputError, match="If the texts have no labels yet"):
        checked(ROWS.assign(id=range(200))[columns])


def test_stored_labels_are_counted_once_and_one_class_of_them_asks_for_another():
    texts = as_text_frame(pd.concat([ROWS, ROWS])[["text"]])
    labels = StoredLabels(stored(ROWS[:12].assign(label="billing")))
    validation = validate(texts, job_of(), None, labels)[1]
    assert (validation.summary.stored_labels, validation.summary.selected_rows) == (12, 12)
    assert "Label some texts of another class" in validation.problem


def test_conflicts_are_kept_unless_an_id_settles_them():
    frame = pd.concat([ROWS.assign(key=range(200)), ROWS[:10].assign(key=range(10), label="other")])
    data, validation = checked(frame)
    assert len(data) == 210
    assert "Kept 20 rows" in validation.notes[0]
    data, validation = checked(frame, id="key")
    assert (len(data), data.labels.count(("other",)), validation.superseded) == (200, 10, 10)


def test_spellings_of_a_class_are_one_and_follow_the_champion():
    frame = ROWS.assign(label=ROWS.label.str.upper().where(ROWS.index % 9 > 0, " " + ROWS.label))
    assert checked(frame)[0].classes == ["BILLING", "DELIVERY", "RETURNS"]
    data, validation = checked(frame, champion=ROWS)
    assert data.fingerprint == dataset_of(ROWS).fingerprint
    assert any("as the class 'billing'" in note for note in validation.notes)


def test_a_blank_among_several_labels_is_not_a_zero():
    frame = ROWS.assign(a=["1", "0", "", "yes"] * 50, b=["0", "1"] * 99 + ["0", "maybe"])
    data, validation = checked(frame, label=["a", "b"])
    assert (len(data), validation.unlabelled, len(validation.set_aside)) == (149, 50, 1)


def test_a_column_of_lists_is_multi_label():
    data, _ = checked(ROWS.assign(label=[["a", "b"], [], ["b"], ["c"]] * 50))
    assert data.targets.sum(axis=0).tolist() == [50, 100, 50]
    data, validation = checked(ROWS.assign(label=["['a', 'b']", "['b']"] * 99 + ["[]", "['a', "]))
    assert (data.classes, validation.set_aside["row"].tolist()) == (["a", "b"], ["200"])
    assert checked(ROWS.assign(label=["[bug]", "[idea]"] * 100))[0].classes == ["[bug]", "[idea]"]


def test_a_job_extends_the_suites(tmp_path):
    expectation = {
        "type": "expect_column_values_to_be_in_set",
        "kwargs": {"column": "lang", "value_set": ["en"]},
    }
    (tmp_path / "mine.json").write_text(json.dumps({"expectations": [expectation]}))
    settings = {"validation": {"suites": str(tmp_path / "mine.json")}}
    data, validation = checked(ROWS.assign(lang=["fr"] + ["en"] * 199), **settings)
    assert (len(data), validation.set_aside["row"].tolist()) == (199, ["1"])
    with pytest.raises(InputError, match="Is its column in the data"):
        checked(ROWS, **settings)


@pytest.mark.parametrize(
    ("frame", "failures"),
    [
        (corpus(1200), 0),
        (pd.concat([ROWS, corpus(150, topics=("new",))]), 0),
        (ROWS.assign(text=ROWS.text.str[:20]), 2),
        (ROWS[(ROWS.label == "billing") | (ROWS.index % 10 == 0)], 1),
    ],
)
def test_a_broken_export_does_not_fit_the_champions_profile(frame, failures):
    checks = checked(frame, champion=ROWS)[1].checks
    assert sum(not each.passed for each in checks if each.consequence == "ask") == failures


def test_columns_that_are_not_obvious_are_listed():
    frame = ROWS.rename(columns={"text": "q", "label": "a"})
    assert checked(frame)[0].inputs.text == ["q"]
    with pytest.raises(InputError, match=r"--label\. The columns are 'q', 'a', 'b'"):
        checked(frame.assign(b=frame.a))


def test_features_that_give_the_label_away():
    frame = ROWS.assign(likes=range(200), noise=[1, 2] * 100, queue=ROWS.label.str[0])
    with pytest.raises(InputError, match="the label comes from it"):
        checked(frame, label_rule="likes > 50", feature="likes")
    (note,) = checked(frame, feature=["noise", "queue"])[1].notes
    assert "'queue' alone" in note

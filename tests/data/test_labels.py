"""How label cells and columns are read, with and without a champion."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from tests.corpus import corpus
from tests.training.searching import job_of
from textmill.data.dataset import Dataset
from textmill.data.labels import Labelling
from textmill.data.labels.class_names import suspect_classes
from textmill.data.lineage import Lineage
from textmill.data.reading import as_text_frame, read_table
from textmill.data.roles import assign_roles, keeps_reading
from textmill.errors import InputError
from textmill.evaluation.scoring import read_test_files
from textmill.expectations.validation import validate

TEXTS = corpus(120).text


def frame_of(cells):
    """The cells repeated down a column `label`, or, given a dict, down several columns."""
    columns = cells if isinstance(cells, dict) else {"label": cells}
    repeated = {name: (list(each) * 120)[:120] for name, each in columns.items()}
    return as_text_frame(pd.DataFrame({"text": TEXTS} | repeated))


def read(cells, champion=None, **settings):
    table, job = frame_of(cells), job_of(**settings)
    known = champion.class_sizes() if champion and keeps_reading(job, champion) else []
    return assign_roles(table, job, champion)[1].read(table, job, list(known))


def shown(labels, count):
    """The first rows' labels, as `a+b`, with `?` for unclear and `-` for not labelled."""
    rows = zip(labels.sets[:count], labels.unclear, strict=False)
    return [("?" if unclear else "-") if each is None else "+".join(each) for each, unclear in rows]


def champion_of(table, labelling=None, **settings):
    job = job_of(**settings)
    inputs, detected = assign_roles(table, job)
    labels = (labelling or detected).read(table, job, [])
    rows = [row for row, each in enumerate(labels.sets) if each is not None]
    sets, saved = [labels.sets[row] for row in rows], labelling or labels.labelling
    data = Dataset.of(table.iloc[rows], inputs, saved, sets, labels.multilabel, job)
    return Lineage.of(data, data, "macro_f1", None)


MULTI = ["a", "b", "c", "a+b", "b+c"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        *(
            ([cell.replace("+", s) for cell in MULTI], MULTI)
            for s in ("|", ";", ";#", "#", ",", ", ")
        ),
        (["a;", "b;", "c;", "a;b;", "c;b;"], MULTI),
        (["0", "1", "2", "0,1", "1,2"], ["0", "1", "2", "0+1", "1+2"]),
        (["C#", "Go", "R", "C##Go", "R#C#"], ["C#", "Go", "R", "C#+Go", "C#+R"]),
        (
            ["Fees, charges", "b", "c", "Fees, charges, b", "b, c"],
            ["Fees, charges", "b", "c", "Fees, charges+b", "b+c"],
        ),
        (["a, z", "b", "c", "a, z;b", "b;c"], ["a, z", "b", "c", "a, z+b", "b+c"]),
        (['["a"]', "['b']", "[]", '["b", "a"]', "['b' 'c']"], ["a", "b", "", "a+b", "b+c"]),
        (["[a]", "{b}", '{"c d",a}', "[a, b]"], ["a", "b", "a+c d", "a+b"]),
        (['[{"name": "a"}]', '[{"name": "a"}, {"name": "b"}]', "[[0, 4]]"], ["a", "a+b", "?"]),
        (["a", "b, c", '{"choices": ["b, c", "a"]}'], ["a", "b, c", "a+b, c"]),
        (['{"a": 1, "b": 0}', '{"a": 0.9, "b": 0.6}', '{"a": 0, "b": 0}'], ["a", "a+b", ""]),
        (['{"a": "1.0", "b": "1"}', '{"a": "0.1", "b": "0.9"}'], ["a+b", "b"]),
        (['{"a": true}', '{"a": false}'], ["a", ""]),
        (['["a"]', "[]"], ["a", ""]),
        (["[0, 0, 1]", "[1 1 0]", "[0, 0, 0]", "[0, 1]"], ["2", "0+1", "", "?"]),
        (["0,0,1", "1,1,0"], ["2", "0+1"]),
        (['["0", "0", "1"]', '["1", "1", "0"]'], ["2", "0+1"]),
        (["('a',)", "{'a', 'b'}", "()"], ["a", "a+b", ""]),
        (['["0.0", "0.0", "1.0"]', '["1.0", "1.0", "0.0"]'], ["2", "0+1"]),
        (['{"a": "true", "b": "5e-1"}', '{"a": "False", "b": "1"}'], ["a+b", "b"]),
        (["[0]", "[1]", "[0, 1]"], ["0", "1", "0+1"]),
        ({"a": "1 1 ", "b": " xx ", "c": ["c", "", "", ""]}, ["a+c", "b", "a+b", ""]),
        ({"a": "10 1", "b": "0111", "c": "1000"}, ["a+c", "b", "-", "a+b"]),
    ],
)
def test_cells_that_make_a_multi_label_job(cells, expected):
    labels = read(cells)
    assert (shown(labels, len(expected)), labels.multilabel) == (expected, True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['["a"]', '["b"]', "[]"], ["a", "b", "-"]),
        (['[{"label": "a", "score": 0.1}, {"label": "b", "score": 0.9}]'], ["b"]),
        (["__label__a", "__label__b"], ["a", "b"]),
        (["a", "NA", "#N/A"], ["a", "NA", "-"]),
        (["[0, 1]", "[1, 0]"], ["1", "0"]),
        (['{"a": 1.0, "b": 0.0}', '{"a": 0, "b": 1}', "{}"], ["a", "b", "-"]),
        (['{"a": 0.4, "b": 0.3, "c": 0.3}', '{"a": 0.5, "b": 0.5, "c": 0}'], ["a", "?"]),
        (['{"a": 1}', '{"b": 1}', '{"a": 0}', '{"a": "yes"}'], ["a", "b", "-", "?"]),
        (["a b", "a b", "a  b", "a\xa0b", "ａ ｂ", "a b\u200b", "c"], ["a b"] * 6 + ["c"]),
        *(
            (names, names)
            for names in (
                ["C#", "F#", "C", "issue #1"],
                ["Paris, France", "Lyon, France", "Rome, Italy"],
                ["Portland, OR", "Portland, ME", "Salem, OR", "Augusta, ME"],
                ["Yes", "No", "Yes, partly", "No, never"],
                ["Loan", "Loan, title, or other", "Card", "Card, or prepaid"],
                ["Cards|Lost", "Cards|Fees", "Loans|Rates"],
                ["0,0", "1,0", "1,5"],
                ["[bug]", "[idea, big]"],
                ["card", "payment", "card payment"],
            )
        ),
    ],
)
def test_cells_that_make_a_single_label_job(cells, expected):
    labels = read(cells)
    assert (shown(labels, len(expected)), labels.multilabel) == (expected, False)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["a,b", "a", "b"], ","),
        (["a|b", "a|c", "b|c"], "|"),
        (["a,b,p", "b,a,q", "a,r", "b,s"], ","),
        (["4,5", "3,5", "3", "4", "5"], ","),
        (["a b", "b c", "a c", "a", "b", "c"], " "),
    ],
)
def test_cells_that_could_be_read_either_way_name_the_option(cells, separator):
    with pytest.raises(InputError, match=f"--label-separator '\\{separator}'"):
        read(cells)
    assert read(cells, label_separator="none").sets[0] == (cells[0],)
    assert read(cells, label_separator=separator).sets[0] == tuple(cells[0].split(separator))


def test_options_overrule_what_the_cells_suggest():
    assert shown(read(['["a"]', '["b"]', "[]"], multilabel=True), 3) == ["a", "b", ""]
    assert shown(read(["[0, 1]", "[1, 0]"], label_vectors=False), 2) == ["0+1", "0+1"]
    flags = {"a": "10 ", "b": "011"}
    assert shown(read(flags, label=["a", "b"], blank_is_zero=True), 3) == ["a", "b", "b"]
    assert shown(read(["0", "1", "-1"], class_names={"-1": ""}), 3) == ["0", "1", "-"]
    assert shown(read(["'+", "b"], class_names={"+": "good"}), 2) == ["good", "b"]


def test_a_champion_keeps_its_reading():
    joined = champion_of(frame_of(["a", "b", "c", "a|b", "b|c"]))
    labels = read(["a", "b"], joined)
    assert labels.multilabel
    assert shown(read(["a|new", "b"], joined), 2) == ["a+new", "b"]

    single = champion_of(frame_of(['["a"]', '["b"]']))
    assert shown(read(['["a"]', '["a", "b"]', "b"], single), 3) == ["a", "?", "b"]
    assert shown(read(['["a"]', '["a", "b"]'], single, multilabel=True), 2) == ["a", "a+b"]

    blanks = champion_of(frame_of({"a": "1 ", "b": " 1"}), label=["a", "b"])
    assert shown(read({"a": "10", "b": " 1"}, blanks), 2) == ["a", "b"]


@pytest.mark.parametrize(
    ("cells", "expected", "multilabel"),
    [
        (["a", "b", "c", "a|b", "b|c"], ["a", "b", "c", "a|b", "b|c"], False),
        (['["a"]', '["b"]', "[]"], ["a", "b", ""], True),
        (["[0, 0, 1]", "[0, 0, 0]"], ["0+1", "0"], True),
    ],
)
def test_a_labelling_saved_without_the_cell_settings_reads_as_before(cells, expected, multilabel):
    champion = champion_of(frame_of(cells), Labelling(["label"]))
    for _ in range(2):  # and so does the version that follows it
        labels = read(cells, champion)
        assert (shown(labels, len(cells)), labels.multilabel) == (expected, multilabel)
        champion = replace(champion, labelling=labels.labelling)


def test_a_title_is_used_with_its_body_unless_the_champion_did_without():
    table = frame_of(["a", "b"]).rename(columns={"text": "body"})
    before = champion_of(table, Labelling(["label"]))
    table["title"], table["subject"] = table["body"].str[:20], ["news", "sport"] * 60
    assert assign_roles(table, job_of())[0].text == ["title", "body"]
    data, validation = validate(table, job_of(), before)
    assert data.inputs.text == ["body"]
    assert any("also text in 'title'" in note for note in validation.notes)


def test_a_help_desks_description_is_preferred_to_its_comments():
    table = frame_of({"Summary": TEXTS.str[:20], "Comment": TEXTS, "Labels": "ab"})
    table = table.rename(columns={"text": "Description"})
    assert assign_roles(table, job_of())[0].text == ["Summary", "Description"]
    with pytest.raises(InputError, match="--text"):
        assign_roles(table.drop(columns="Summary"), job_of())


def test_a_title_is_not_joined_with_a_link_or_a_category():
    cells = {"url": "https://example.com/" + TEXTS.str.replace(" ", "-"), "desk": TEXTS[:3]}
    table = frame_of(cells).rename(columns={"text": "headline"})
    inputs, labelling = assign_roles(table, job_of())
    assert (inputs.text, labelling.columns) == (["headline"], ["desk"])


def test_likely_typos_and_minus_one_are_reported():
    sizes = {"refund": 40, "refund.": 20, "refnud": 2, "ham": 50, "ha": 1, "-1": 9}
    notes = " ".join(suspect_classes(sizes))
    for words in ("'refund.' looks like 'refund'", "'refnud' looks", "'ha' looks", "unlabelled"):
        assert words in notes
    distinct = {"C": 90, "C#": 5, "C++": 5, "tier 1": 90, "tier 2": 5, "cat": 50, "cats": 40}
    assert suspect_classes(distinct) == suspect_classes({"-1": 5, "1": 5}) == []


def test_the_summary_accounts_for_every_row_and_column(tmp_path):
    rows = pd.DataFrame({"ticket_id": range(120), "text": TEXTS, "label": ["a", "b", ""] * 40})
    rows.loc[61, "text"] = " "
    rows[:60].to_csv(tmp_path / "1.csv", index=False)
    rows[60:].to_csv(tmp_path / "2.csv", index=False)
    job = job_of()
    validation = validate(read_table(f"{tmp_path}/*.csv", job), job, None)[1]
    summary = validation.summary
    assert (summary.files, summary.text, summary.columns_left_out) == (2, ["text"], ["ticket_id"])
    assert (summary.rows_read, summary.rows_used, summary.classes) == (120, 79, {"a": 40, "b": 39})
    assert summary.rows_left_out == {"not labelled yet": 40, "set aside": 1}
    assert f"The text is empty: row 3 of {tmp_path}/2.csv (id 61)." in validation.notes[0]


def test_a_test_file_is_read_as_the_model_was(tmp_path):
    table, job = frame_of(["a", "b", "x, y", "a, b", "b, x, y"]), job_of()
    labelling = champion_of(table).labelling
    path = tmp_path / "test.jsonl"
    path.write_text(json.dumps({"text": "one row", "label": "x, y, a"}))
    inputs = assign_roles(table, job)[0]
    test = read_test_files([str(path)], inputs, labelling, ["a", "b", "x, y"], job)
    assert (test.data.labels, test.notes) == ([("a", "x, y")], [])


@pytest.mark.parametrize(
    "other",
    [
        {"job_title": TEXTS.str[:20]},
        {"milestone.title": TEXTS.str[:20]},
        {"subject": [str(n) for n in range(120)]},
        {"description": ["A kettle", "A lamp"]},
        {"cats": "0123"},
    ],
)
def test_a_column_with_a_familiar_name_may_be_about_something_else(tmp_path, other):
    table = frame_of({"sentiment": "ab"} | other)
    table.rename(columns={} if "cats" in other else {"text": "comment"}).to_csv(
        tmp_path / "a.csv", index=False
    )
    inputs, labelling = assign_roles(read_table(str(tmp_path / "a.csv"), job_of()), job_of())
    assert (len(inputs.text), labelling.columns) == (1, ["sentiment"])
    assert inputs.text[0] not in other

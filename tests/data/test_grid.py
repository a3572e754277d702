"""Which rows of a CSV file or a sheet are data."""

import pytest

from tests.data.saving import delimited, save, workbook
from textmill.config.reading import ReadOptions
from textmill.data.reading import read_chunks
from textmill.data.source_info import source_info

HEADER = ["text", "label", "minutes"]
ROWS = [[f"Question number {n} for you", "ab"[n % 2], str(n)] for n in range(1, 13)]


@pytest.fixture(params=["csv", "xlsx"])
def read_rows(request, read, tmp_path):
    """Reads rows for training, and checks that prediction gets the same ones."""

    def read_rows(rows, expected=()):
        name = f"a.{request.param}"
        table = read(
            delimited(rows) if request.param == "csv" else workbook(a=rows), name, expected
        )
        chunks = read_chunks(str(tmp_path / name), ReadOptions(), expected=expected, rows=5)
        assert [number for chunk in chunks for number in chunk.index] == list(table.index)
        return table

    return read_rows


@pytest.mark.parametrize(
    ("end", "left_out"),
    [
        ([["Total", "12", "78"]], {"a total": 1}),
        ([[], ["Grand Total:", "", "78"]], {"a total": 1}),
        ([["", "TOTAL", "7.8E+01"]], {"a total": 1}),
        ([["Total", "12 rows", ""]], {"a total": 1}),
        ([["Count", "12", ""]], {"a total": 1}),
        ([["12", "Total", "78"]], {"a total": 1}),
        ([["Total", "", "78"], ["Exported on 3 May 2024"]], {"a total": 1, "a footer": 1}),
        ([[], [], ["Open cases"], ["Copyright 2024 Example"]], {"a footer": 2}),
    ],
)
def test_totals_and_footers_are_left_out(read_rows, end, left_out):
    table = read_rows([HEADER, *ROWS, *end])
    assert table.to_numpy().tolist() == ROWS
    assert source_info(table).left_out == left_out


@pytest.mark.parametrize(
    "end",
    [
        [["Total", "a", "78"]],
        [["Total", "", "13"]],
        [["Total", "", ""]],
        [["Total refund please", "", "500"]],
        [["", "", ""], ["Not labelled yet", "", ""], ["Nor is this one", "", ""]],
        [["", "", ""], *[["Not labelled yet", "", ""]] * 100, ROWS[0]],
        [["Exported on 3 May 2024 but empty", "", ""]],
    ],
)
def test_real_rows_that_resemble_them_are_kept(read_rows, end):
    assert read_rows([HEADER, *ROWS, *end]).to_numpy().tolist() == ROWS + list(filter(any, end))


def test_a_class_named_total_keeps_a_text_that_is_a_number(read_rows):
    rows = [
        *ROWS,
        ["How much?", "total", "1"],
        ["What is the sum", "total", "2"],
        ["42", "total", "3"],
    ]
    assert read_rows([HEADER, *rows]).to_numpy().tolist() == rows


@pytest.mark.parametrize("size", [12, 700])
def test_only_a_true_sum_marks_a_total_in_a_table_of_texts_and_numbers(read, size):
    ids = [["text", "id"], *([f"text {n}", n] for n in range(size)), ["total", 900_000]]
    assert len(read(delimited(ids))) == size + 1
    flags = [["text", "spam"], *([f"text {n}", n % 2] for n in range(size)), ["Total", size // 2]]
    assert len(read(delimited(flags))) == size


def test_a_last_text_that_reads_total_keeps_its_numeric_label(read_rows):
    rows = [[f"text {n}", str(n % 2)] for n in range(12)] + [["total", "1"]]
    assert len(read_rows([["text", "label"], *rows])) == 13


@pytest.mark.parametrize(
    "more",
    [
        [["What happened?", "Which topic?", "Time taken"]],
        [["----", "-----", "-------"]],
        [["What happened?", "Which topic?", "7"], ['{"ImportId":"QID1"}', "{}", "{}"]],
    ],
)
def test_further_header_rows_are_left_out(read_rows, more):
    table = read_rows([HEADER, *more, *ROWS])
    assert table.to_numpy().tolist() == ROWS
    assert source_info(table).left_out == {"a further header row": len(more)}


@pytest.mark.parametrize("first", [["Hi", "rare", "n/a"], ["Hi", "a", "soon"], ["Hi", "", "soon"]])
def test_an_unusual_first_row_is_not_a_header(read_rows, first):
    assert len(read_rows([HEADER, first, *ROWS])) == 13


def test_a_surveys_questions_are_its_header(read_rows):
    header = ["What can we do for you, today?", "Which of these is it about?"]
    assert list(read_rows([header, *(row[:2] for row in ROWS)])) == header


def test_a_first_row_with_a_rare_combination_of_labels_is_data(read_rows):
    assert len(read_rows([["Please help me with both", "a|b"], *(row[:2] for row in ROWS)])) == 13


def test_the_choices_of_a_survey_question_become_one_list(read_rows):
    header = [["Respondent ID", "Why?", "Topics", ""], ["", "Open-Ended Response", "Fees", "Cards"]]
    table = read_rows([*header, ["1", "one", "Fees", "Cards"], ["2", "two", "", "Cards"]])
    assert table["Topics"].to_dict() == {3: '["Fees", "Cards"]', 4: '["Cards"]'}


@pytest.mark.parametrize("second", ["Labels", "Labels.1"])
def test_repeated_columns_become_one_list(read_rows, second):
    rows = [["Labels", second, "text"], ["a", "b", "one"], ["b", "", "two"], ["", "", "three"]]
    assert read_rows(rows, ["text", "labels"])["labels"].tolist() == ['["a", "b"]', '["b"]', ""]


def test_a_row_that_spills_into_nameless_columns_is_predicted_but_not_learned(read, tmp_path):
    content = "label,text,,\na,one,,\nb,two, three,\n"
    assert read(content)["text"].tolist() == ["one"]
    [chunk] = read_chunks(save(tmp_path / "a.csv", content), ReadOptions())
    assert chunk["text"].tolist() == ["one", "two, three"]


def test_excels_errors_are_blank_and_its_escapes_are_undone(read):
    rows = [["text", "label"], ["_xD83D__xDE00_ a_x000D_", "#N/A"], ["half _xD83D_", "#DIV/0!"]]
    assert read(workbook(a=rows), "a.xlsx").to_numpy().tolist() == [
        ["😀 a\r", ""],
        ["half \ufffd", ""],
    ]


def test_a_merged_cell_counts_for_each_of_its_rows(read):
    rows = [["Report"], ["text", "label"], ["a", "x"], ["b"], ["c"], ["d", "y"], [], ["e"]]
    book = workbook(["A1:B1", "B3:B5", "A6:A7", "B6:B7"], notes=[], data=rows)
    assert read(book, "a.xlsx")["label"].to_dict() == {3: "x", 4: "x", 5: "x", 6: "y", 8: ""}


def test_a_text_that_reads_total_stays_in_a_file_that_is_sorted_by_class(read):
    rows = [[f"text {n}", n // 600] for n in range(700)]
    assert len(read(delimited([["text", "label"], *rows, ["total", 1], rows[-1]]))) == 702

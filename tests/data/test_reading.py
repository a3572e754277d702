import gzip
import io
import json
import sys
import tracemalloc
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.data.saving import delimited, workbook
from textmill.config.reading import ReadOptions
from textmill.data.reading import as_text_frame, read_chunks, read_table
from textmill.data.source_info import source_info
from textmill.errors import InputError

ROWS = [["Hello, café", "007"], ["null", "NA"], ['a "b" c', "007"]]
CLEAN = 'text,label\n"Hello, café",007\nnull,NA\n"a ""b"" c",007\n'


@pytest.mark.parametrize("expected", [(), ("text", "label")])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.rstrip(),
        "Support export\n\n" + CLEAN,
        "Support export,\n,\n" + CLEAN,
        CLEAN.replace("null,", "text,label\nnull,"),
        'text, label\n"Hello, café", 007\nnull, NA\n"a ""b"" c", 007\n',
        'sep=;\ntext;label\nHello, café;007\nnull;NA\na "b" c;007\n',
        'text\tlabel\nHello, café\t007\nnull\tNA\na "b" c\t007\n',
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_ordinary_files_read_like_the_clean_one(read, content, expected):
    table = read(content, expected=expected)
    assert list(table) == ["text", "label"]
    assert table.to_numpy().tolist() == ROWS


def test_rows_are_numbered_as_in_a_spreadsheet_and_a_title_is_reported(read):
    table = read('Export\n TEXT ,Is Spam\n"two\nlines",1\n\nb,0\n', expected=["text", "is_spam"])
    assert table.to_dict("index") == {
        3: {"text": "two\nlines", "is_spam": "1"},
        5: {"text": "b", "is_spam": "0"},
    }
    assert "Row 2" in source_info(table).notes[0]


@pytest.mark.parametrize("expected", [(), ("1", "2"), ("text", "label")])
@pytest.mark.parametrize(
    "content",
    [
        "hello,ham\nwin now,spam\nsee you,ham\n",
        "hi,ham\nwin,spam\nhi,ham\n",
        "1,hello\n0,text\n1,bye\n",
        '"Where is my card, please?",lost\n"Yes, pay me",refund\n"No, thanks",other\n',
    ],
)
def test_a_headerless_file_keeps_its_first_row(read, content, expected):
    table = read(content, expected=expected)
    assert (list(table), list(table.index)) == (["1", "2"], [1, 2, 3])
    assert "no header" in source_info(table).notes[0]


def test_a_header_taken_on_looks_alone_is_reported_and_can_be_overruled(read):
    assert "--header" in source_info(read("red,warm\nblue,cold\n")).notes[0]
    assert len(read("red,warm\nblue,cold\n", header=0)) == 2
    assert list(read("a,b\nc,d\ne,f\n", header=2)) == ["c", "d"]


@pytest.mark.parametrize("lead", [0, 600])
def test_stray_quotes_in_tab_separated_tweets_merge_no_rows(read, lead):
    tweets = ["fine"] * lead + ['"opens', "between", 'closes"', '"a" and "b"', '"never closes']
    table = read("".join(f"{n}\tpos\t{tweet}\n" for n, tweet in enumerate(tweets)), "t.tsv")
    assert table["3"].tolist() == tweets


def test_a_properly_quoted_line_break_in_a_tsv_is_kept(read):
    table = read('label\ttext\nx\t"one\n\ntwo ""2"""\ny\tthree\n', "t.tsv")
    assert table["text"].tolist() == ['one\n\ntwo "2"', "three"]


def test_one_column_keeps_commas_and_empty_texts(read):
    table = read('text\nwell, yes\n\n""\n"a\nb"\n\n\n')
    assert table["text"].to_dict() == {2: "well, yes", 3: "", 4: "", 5: "a\nb"}
    assert read("hello\nwell, yes\n", expected=["text"])["1"].tolist() == ["hello", "well, yes"]


def test_a_txt_file_has_a_text_on_each_line_unless_it_is_a_table(read):
    assert read('text\n"a,b\n\nc",d\n', "t.txt")["1"].tolist() == ["text", '"a,b', "", 'c",d']
    assert list(read("text\tlabel\na\tb\n", "t.txt")) == ["text", "label"]


def test_a_megabyte_cell_is_read(read):
    text = "a, b\n" * 200_000
    assert read(f'text,label\n"{text}",x\nb,y\n')["text"].tolist() == [text, "b"]


def test_an_encoding_can_be_named(read):
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "text,label\na,b\nc,d,e\n", "Row 3 .* 3 cells"),
        ("a.csv", "text,label,\na,b,\n" + "c,d,e\n" * 9, "Row .* 3 cells"),
        ("a.csv", "text,label\na,b\nc\n", "Row 3 .* 1 cell "),
        ("a.csv", 'label,text\na,b\nc,"cut sho', "Row 3 .* quote"),
        ("a.csv", "text,text,label\na,b,c\n", "two columns named 'text'"),
        ("a.csv", CLEAN.encode("cp1252"), "--encoding"),
        ("a.csv", "text,label\na,b\n".encode("utf-16-le"), "--encoding"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2 .* not valid JSON"),
        ("a.json", '[{"text": "a"} {"text": "b"}]', "comma"),
        ("a.json", '[{"text": "a"},', "not valid JSON"),
        ("a.json", '{"open": [{"a": 1}], "closed": [{"a": 2}]}', "several lists"),
        ("a.yml", "name: spam", "no `nlu`"),
        ("a.zip", CLEAN, "damaged"),
        ("a.json", "[1]", "Row 1 .* object"),
        ("a.json", "[]", "is empty"),
        ("a.parquet", CLEAN, "not a whole Parquet"),
        ("a.xlsx", CLEAN, "not a whole xlsx"),
        ("a.xls", CLEAN, "Save it as"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name, expected=["text"])


@pytest.mark.parametrize(
    ("option", "value"), [("delimiter", "ab"), ("header", 9), ("encoding", "utf-9")]
)
def test_a_bad_option_is_named(read, option, value):
    with pytest.raises(InputError, match=f"--{option}"):
        read(CLEAN, **{option: value})


def test_typed_cells_are_the_same_text_in_every_format(read):
    columns = {
        "n": [3, None],
        "x": [0.1, 2.0],
        "ok": [True, False],
        "day": [date(2024, 1, 2), None],
    }
    wanted = [["3", "0.1", "True", "2024-01-02"], ["", "2", "False", ""]]
    rows = list(zip(*columns.values(), strict=True))
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    arrow = pa.table(columns | {"x": pa.array(columns["x"], pa.float32())})
    parquet.write_table(arrow, saved := io.BytesIO())
    for table in (
        read(saved.getvalue(), "a.parquet"),
        read(gzip.compress(saved.getvalue()), "download"),
        read(json.dumps(records, indent=1, default=str), "a.json"),
        read("\n".join(json.dumps(record, default=str) for record in records), "a.jsonl"),
        read(workbook(data=[list(columns), *rows]), "a.xlsx"),
        as_text_frame(pd.DataFrame(columns)),
    ):
        assert table.to_numpy().tolist() == wanted


def test_json_rows_may_differ_and_hold_half_an_emoji(read):
    table = read('{"text": "a\\ud83d"}\n' * 20_000 + '{"text": "b", "tags": ["x"]}\n', "a.jsonl")
    assert table.iloc[[0, -1]].to_numpy().tolist() == [["a\ufffd", ""], ["b", '["x"]']]


def test_the_sheet_is_found_by_its_columns_or_asked_for(read):
    data = [["Export"], [], ["Text", "Label"], ["a", 1], ["b", None]]
    book = workbook(Totals=[["class", "count"], ["x", 2]], Data=data)
    table = read(book, "a.xlsx", expected=["text"])
    assert table["text"].to_dict() == {4: "a", 5: "b"}
    assert "'Data' was read" in source_info(table).notes[0]
    assert list(read(book, "a.xlsx", sheet="totals")) == ["class", "count"]
    with pytest.raises(InputError, match="--sheet"):
        read(book, "a.xlsx")
    with pytest.raises(InputError, match="no sheet 'Other'"):
        read(book, "a.xlsx", sheet="Other")


def test_a_glob_joins_files_by_column_name(tmp_path):
    (tmp_path / "1.csv").write_text("text,label\na,x\nb,y\n")
    (tmp_path / "2.csv").write_text("Label;Text;id\nz;c;7\n")
    table = read_table(f"{tmp_path}/*.csv", ReadOptions(), expected=["label"])
    assert table.to_numpy().tolist() == [["a", "x", ""], ["b", "y", ""], ["c", "z", "7"]]
    assert source_info(table).files == [(f"{tmp_path}/1.csv", 2), (f"{tmp_path}/2.csv", 1)]
    (tmp_path / "3.csv").write_text("text,id\nd,8\n")
    with pytest.raises(InputError, match=r"3\.csv has the columns"):
        read_table(f"{tmp_path}/*.csv", ReadOptions(), expected=["label"])


@pytest.mark.parametrize("content", [b"a, b\n\nc\n", b'{"1": "a, b"}\n{}\n{"1": "c"}\n'])
def test_standard_input_is_read_in_chunks(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    chunks = read_chunks("-", ReadOptions(), rows=2)
    assert [chunk["1"].tolist() for chunk in chunks] == [["a, b", ""], ["c"]]


def test_chunks_are_read_in_bounded_memory(tmp_path):
    path = tmp_path / "big.csv"
    path.write_text("text,label\n" + f"{'word ' * 200},x\n" * 20_000)
    tracemalloc.start()
    rows = sum(map(len, read_chunks(str(path), ReadOptions(), rows=500)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 20_000
    assert peak < path.stat().st_size / 4


@pytest.mark.parametrize("delimiter", ",\t")
def test_rows_are_the_same_wherever_a_block_of_lines_ends(read, delimiter):
    texts = ["plain", "two\nlines", 'a "b"', "form\ffeed", "it's", "a,\r\n\r\nb", "plain"] * 90
    rows = [["text", "label"], *([text, "x"] for text in texts)]
    table = read(delimited(rows, delimiter))
    assert table["text"].to_dict() == dict(enumerate(texts, 2))


def test_a_lone_symbol_that_is_not_utf8_is_replaced_but_a_damaged_word_is_refused(read):
    table = read("text,label\nwin £5,a\nhello,b\n".encode("latin-1"))
    assert table["text"].tolist() == ["win \ufffd5", "hello"]
    assert "--encoding" in source_info(table).notes[0]
    for word, encoding in [("café", "latin-1"), ("да", "cp1251"), ("it’s", "cp1252")]:
        with pytest.raises(InputError, match="--encoding"):
            read(f"text,label\n{word},a\n".encode(encoding))
    assert not source_info(read("text,label\ncaf\ufffd,a\n")).notes


def test_a_parquet_file_with_no_rows_gives_its_columns(tmp_path):
    pd.DataFrame({"text": ["a"], "n": [1]})[:0].to_parquet(tmp_path / "a.parquet")
    [chunk] = read_chunks(str(tmp_path / "a.parquet"), ReadOptions())
    assert (list(chunk), len(chunk)) == (["text", "n"], 0)

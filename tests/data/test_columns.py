import subprocess
import sys
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from textmill.config.reading import ReadOptions
from textmill.data.cells import as_text
from textmill.data.column_names import match_column
from textmill.data.columns import infer_kind, parse_column
from textmill.data.labels.rule import LabelRule
from textmill.errors import InputError


def parse(kind, *cells, **options):
    return parse_column("x", cells, kind, ReadOptions(**options))


def test_values_have_one_spelling():
    gaps = [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT"), Decimal("NaN")]
    assert set(map(as_text, gaps)) == {""}
    assert set(map(as_text, [3, 3.0, np.int64(3), np.float32(3), Decimal("3.0")])) == {"3"}
    assert as_text(np.True_) == as_text(True) == "True"
    assert as_text(pd.Timestamp("2024-01-02 03:04")) == "2024-01-02T03:04:00"
    assert as_text(np.array(["é", "b"])) == '["é", "b"]'


def test_an_exact_name_wins_over_a_near_one():
    assert match_column("text", ["Text", "text"]) == "text"
    assert match_column("likes_count", [" Likes Count "]) == " Likes Count "
    assert match_column("text", ["texts"]) is None


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["3", "", " 3 ", "n/a", "-1e3", "1.234"], [3, np.nan, 3, np.nan, -1000, 1.234]),
        (["1,5", "1.234", "1,234", "1\xa0234,5"], [1.5, 1234, 1.234, 1234.5]),
        (["1,234", "1,234.5", "1,23,456"], [1234, 1234.5, 123456]),
        (["True", "FALSE", "$5", "(2)", "2-", "50%", "１.５"], [1, 0, 5, -2, -2, 0.5, 1.5]),
        ([], []),
    ],
)
def test_numbers(cells, numbers):
    assert_array_equal(parse("number", *cells), np.array(numbers, dtype=float), strict=True)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 13:45",
        "2024-01-31T15:45:00.25+02:00",
        "2024-01-31 13:45:00 IST",
        "2024/1/31 13:45",
        "31.01.24 13:45",
        "1/31/2024 1:45 PM",
        "January 31st, 2024 3:45pm GMT+2",
        "Wed Jan 31 13:45:00 +0000 2024",
        "1706708700",
        "1706708700000",
        "45322.5729167",
    ],
)
def test_dates(cell):
    assert parse("date", cell, "").tolist() == [datetime(2024, 1, 31, 13, 45), None]


def test_times_categories_and_lists():
    times = parse("time", "13:45:30", "1:45 pm", "12am", "09:00+02:00", "")
    assert_array_equal(times, [49530, 49500, 0, 32400, np.nan])
    assert parse("category", " NA ", "").tolist() == ["NA", ""]
    spellings = ["['a', 'b']", '["a","b"]', "['a' 'b']", "{a,b}", "a, b", "a|b"]
    assert parse("list", *spellings).tolist() == [("a", "b")] * 6
    assert parse("list", "", "[]", "#a #b").tolist() == [(), (), ("#a", "#b")]


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        ("number", ["1,234", "12"], "--decimal"),
        ("number", ["1.230", "12"], "--decimal"),
        ("number", ["1", "many"], "'x'.*'many'"),
        ("number", ["1e999"], "'1e999'"),
        ("number", ["1,5", "2.5"], "'2.5'"),
        ("date", ["01/02/2024", "03/03/2024"], "--date-order dmy"),
        ("date", ["13/02/2024", "02/13/2024 1pm"], "'02/13/2024 1pm'"),
        ("date", ["March 5"], "'March 5'"),
        ("date", ["2024-02-30"], "'2024-02-30'"),
        ("time", ["25:00"], "'25:00'"),
    ],
)
def test_ambiguous_and_bad_cells_are_refused(kind, cells, message):
    with pytest.raises(InputError, match=message):
        parse(kind, *cells)


def test_an_option_or_another_cell_settles_what_is_ambiguous():
    assert parse("number", "1,234", decimal=",")[0] == 1.234
    assert parse("number", "1,234", decimal=".")[0] == 1234
    assert parse("date", "01/02/2024", date_order="mdy")[0] == np.datetime64("2024-01-02")
    assert parse("date", "01/02/2024", "13/02/2024")[0] == np.datetime64("2024-02-01")


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["1,5", "", "2"], "number"),
        ("x", ["1"] * 9 + ["oops"], "number"),
        ("x", ["007", "123"], "category"),
        ("x", ["Paris, France", "Lyon, France", "May"], "category"),
        ("x", ["", ""], "category"),
        ("x", ["01/02/2024"], "date"),
        ("Created At", ["1706708700"], "date"),
        ("updates", ["1706708700"], "number"),
        ("x", ["09:30"], "time"),
        ("x", ["[]", "['a']"], "list"),
        ("x", ["a|b", "b|c", "a"], "list"),
    ],
)
def test_kinds(name, cells, kind):
    assert infer_kind(name, cells) == kind


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(allow_infinity=False), st.datetimes(), st.lists(st.from_regex(r"\A\w[ ,']?\w\Z")))
def test_a_value_survives_being_text(number, moment, items):
    assert_array_equal(parse("number", as_text(number)), [number])
    assert parse("date", as_text(moment))[0] == np.datetime64(moment.replace(microsecond=0))
    assert parse("list", as_text(items), str(items)).tolist() == [tuple(items)] * 2


def test_parsing_a_request_does_not_import_pandas():
    code = "import sys, textmill.data.columns; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


POSTS = pd.DataFrame(
    {"Like Count": ["60", "1", "", "0"], "shares": ["0", "2", "9", "0"], "lang": ["en", "fr"] * 2}
)


@pytest.mark.parametrize(
    ("rule", "labels"),
    [
        ("like_count + shares > 50", ["1", "0", "", "0"]),
        ("0 < shares <= 2 or not lang != 'en'", ["1", "1", "1", "0"]),
        ("like_count / shares >= 1", ["1", "0", "", ""]),
        ("like_count == shares and -shares < 9 ** 9 ** 9", ["0", "0", "", "1"]),
    ],
)
def test_label_rules(rule, labels):
    assert LabelRule(rule).apply(POSTS, ReadOptions()) == labels


def test_a_rule_knows_its_columns():
    rule = LabelRule("(b + a) * b > views")
    assert rule.columns == ["b", "a", "views"]
    with pytest.raises(InputError, match="needs the column 'b'"):
        rule.apply(POSTS, ReadOptions())


@pytest.mark.parametrize(
    "rule", ["len(a) > 1", "a.b > 1", "a + 1", "a >", "1 > 0", "a > 'x'", "a * 'x' == b", "a in b"]
)
def test_a_rule_is_only_a_condition_on_columns(rule):
    with pytest.raises(InputError, match="The label rule"):
        LabelRule(rule)

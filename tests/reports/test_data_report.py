import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from tests.reports.by_hand import data_arguments, section
from textmill.config.reading import ReadOptions
from textmill.reports import data_report as module
from textmill.reports.charts import Axis
from textmill.reports.columns import describe_column
from textmill.reports.contents import count_words, label_overlap
from textmill.reports.data_report import data_report
from textmill.reports.relations import relate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def posts(rows=60):
    return {
        "text": [
            f"post {at} is {'wonderful' if at % 2 else 'plain'} I would say" for at in range(rows)
        ],
        "date": [f"{2020 + at % 2}-03-{1 + at % 28:02}" for at in range(rows)],
        "time": [f"{at % 24:02}:30:00" for at in range(rows)],
        "hashtags": [str(["news", "sport"][: at % 3]) for at in range(rows)],
        "likes": [100 if at % 2 else 4 for at in range(rows)],
        "place": [""] * rows,
    }


def column(name, cells):
    return describe_column(pd.Series(cells, name=name, dtype="str"), None, ReadOptions())


def test_every_column_is_explored_whether_it_is_a_feature_or_not():
    page = data_report(**data_arguments(posts(), label_rule="likes > 50"))
    assert "30 · 50.0%" in section(page, "labels")
    assert "Empty: place" in section(page, "columns")
    assert "news 40 sport 20" in section(page, "columns")
    for part in ("year", "month", "day", "hour"):
        assert f"rows by {part}" in section(page, "time")
    for expected in ("likes 4 (0) 100 (0)", "Correlation", "against", "principal components"):
        assert expected in section(page, "numbers")


def test_a_section_needs_its_columns():
    page = data_report(**data_arguments({"text": ["a b", "c"], "label": ["x", "y"]}))
    assert section(page, "time") is None
    assert "Jaccard" not in page
    assert "Correlation" not in page


def test_without_usable_rows_it_gives_the_problem_and_still_explores():
    arguments = data_arguments(posts(), label_rule="likes > 50")
    validation = replace(arguments["validation"], problem="No row has a label.")
    page = data_report(**arguments | {"data": None, "validation": validation})
    assert "No row has a label." in page
    assert section(page, "labels") is None
    assert "wonderful 30" in section(page, "words")
    assert "principal components" in section(page, "numbers")


def test_duplicates_and_conflicts_come_with_their_row_numbers():
    frame = {"text": ["Hi", "other", "hi ", "same", "same"], "label": ["a", "a", "b", "b", "b"]}
    conflicts, duplicates = section(data_report(**data_arguments(frame)), "repeats").split(
        "Duplicates Text"
    )
    assert "Hi a × 1: row 1 b × 1: row 3" in conflicts
    assert "same b × 2: row 4, row 5" in duplicates


def test_a_conflict_names_the_one_row_that_differs():
    page = data_report(**data_arguments({"text": ["Hi"] * 10, "label": [*"aaaaaaaaba"]}))
    assert "Hi b × 1: row 9 a × 9: row 1, row 2, row 3, …" in section(page, "repeats")


@pytest.mark.parametrize(
    ("low", "high"), [(51.48, 51.53), (-120.004, -120.001), (1.7e12, 1.7001e12), (-0.3, 0.3)]
)
def test_close_values_get_labels_that_differ(low, high):
    bars = column("place", list(map(str, np.linspace(low, high, 50)))).spread.bars
    edges = [float(bar.label.replace(",", "")) for bar in bars]
    assert np.diff(edges) == pytest.approx(edges[1] - edges[0])
    assert edges[0] <= low < edges[-1] <= high


def test_the_table_of_numbers_tells_close_values_apart():
    frame = posts() | {"latitude": np.linspace(51.48, 51.53, 60)}
    numbers = section(data_report(**data_arguments(frame, label_rule="likes > 50")), "numbers")
    assert re.search(r"51\.48 51\.49\d 51\.505 51\.51\d 51\.53", numbers)


@pytest.mark.parametrize(
    ("cell", "title", "hour"),
    [
        ("2024-01-3{}T09:00:00+03:00", "created_at: rows by hour in UTC", "6"),
        ("170669160{}", "created_at: rows by hour in UTC", "9"),
        ("2024-01-3{} 09:00", "created_at: rows by hour", "9"),
    ],
)
def test_a_chart_says_if_its_times_were_converted(cell, title, hour):
    chart = column("created_at", [cell.format(0), cell.format(1)]).volumes[-1]
    assert (chart.title, dict(chart.bars)[hour]) == (title, 2)


def test_labels_stay_with_their_rows_when_several_files_repeat_row_numbers():
    arguments = data_arguments(posts(), label_rule="likes > 50")
    table = arguments["table"].set_axis(np.arange(60) % 15)
    data = replace(arguments["data"], table=table)[np.arange(59, 9, -1)]
    page = data_report(**arguments | {"table": table, "data": data})
    assert "likes 4 (0) 100 (0)" in section(page, "numbers")


def test_a_large_table_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(module, "_MOST_ROWS", 40)
    page = data_report(**data_arguments(posts(100), label_rule="likes > 50"))
    assert "sample of 40 rows" in section(page, "overview")
    assert "50 · 50.0%" in section(page, "labels")
    assert "likes 4 (0) 100 (0)" in section(page, "numbers")


@pytest.mark.parametrize(
    "cells",
    [
        ["1e308", "-1e308", "0", "5"],
        ["1e-300", "2e-300", "", "0"],
        ["1234567890123456789", "1234567890123456790", "1234567890123456791", "NA"],
        ["7", "", "", ""],
        ["NA", "null", "-", ""],
        ["1900-01-01", "2262-01-01", "9999-12-31", ""],
        ["01/02/2024", "03/04/2024", "", "05/06/2024"],
        ["[]", "[]", "", "[]"],
    ],
)
def test_odd_columns_are_no_obstacle(cells):
    frame = {"text": ["!", "??", "…", ". . ."], "label": ["x", "x", "y", ""], "odd": cells}
    page = data_report(**data_arguments(frame, text="text"))
    assert "odd" in section(page, "columns")
    assert not re.search(r"\b(nan|inf)\b", page)


def test_a_column_that_will_not_parse_is_described():
    described = column("price", [*map(str, range(30)), "ask us", "3"])
    assert "'ask us'" in described.note
    assert described.commonest.bars[0] == ("3", 2)


@pytest.mark.parametrize("values", [[0, 1, 1, 3], [0, 1, 2, 2, 70, 9_000], [-2.5, 0.1, 0.1, 40]])
def test_a_histogram_holds_every_row(values):
    bars = column("size", list(map(str, values))).spread.bars
    edges = [float(bar.label.replace(",", "")) for bar in bars]
    assert [bar.value for bar in bars] == np.histogram(values, [*edges, np.inf])[0].tolist()


def test_words_are_counted_overall_and_by_class():
    texts = ["the cat https://t.co/x", "The cat, the end", "the dog", "the dog 🐕"]
    data = data_arguments({"text": texts, "label": ["c", "c", "d", "d"]})["data"]
    words = count_words(texts, data)
    assert dict(words.commonest.bars) == {"the": 5, "cat": 2, "dog": 2, "end": 1, "🐕": 1}
    assert dict(words.by_class[0].bars) == {"the": 3, "cat": 2, "end": 1}
    assert words.rarest == ["end", "🐕"]
    assert {bar.label for bar in words.predictive.bars[:2]} == {"cat", "dog"}


def test_jaccard_overlap():
    targets = np.array([[1, 1, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], bool)
    assert label_overlap(["a", "b", "c"], targets).values[0].tolist() == [1, 0.5, 0]


def test_correlations_and_components_agree_with_pandas_and_scikit_learn():
    random = np.random.default_rng(0)
    measures = pd.DataFrame(random.normal(size=(200, 4)) @ random.random((4, 4)), columns=[*"abcd"])
    high = (measures["d"] > 0).to_numpy()
    found = relate(measures, ["low", "high"], np.stack([~high, high], axis=1))
    heat = found.correlation
    assert heat.values == pytest.approx(measures.corr().loc[heat.rows, heat.columns].to_numpy())
    assert found.scatters[0].x.title == "d"
    first, second = PCA(2).fit(scale(measures)).explained_variance_ratio_
    assert f"{first:.1%}" in found.components.x.title
    assert f"{second:.1%}" in found.components.y.title


@pytest.mark.parametrize("values", [[0.8, 0.8], [0.901, 0.913], [0, 0], [1, 3e6], [2012, 2020]])
@pytest.mark.parametrize("build", [Axis.around, Axis.powers])
def test_an_axis_spans_its_values_with_a_few_distinct_ticks(build, values):
    axis = build("", np.array(values))
    places = axis.place(np.array(values))
    assert -1e-9 <= places.min() <= places.max() <= 1 + 1e-9
    assert 2 <= len(set(map(axis.format, axis.ticks))) == len(axis.ticks) <= 9

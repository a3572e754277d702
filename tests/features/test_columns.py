import numpy as np
import pytest
from scipy import sparse

from textmill import parts
from textmill.data.batch import Batch
from textmill.errors import InputError
from textmill.features.base import Block
from textmill.features.column_parts import NUMERIC_PARTS
from textmill.features.columns import TreeColumns, column_block
from textmill.features.length import SHAPE, TextLength, text_shapes


def objects(values):
    return np.fromiter(values, object, len(values))


def batch_of(**columns):
    return Batch(["some text"] * len(next(iter(columns.values()))), columns)


def fitted(block, batch):
    return block.fit(block.extract(batch))


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def feature_names(block):
    def title(column, part):
        return column if part in ("value", "category", "items") else f"{column} ({part})"

    if isinstance(block, TextLength):
        return [f"text length: {label}" for label in block.scale_.labels]
    if isinstance(block, TreeColumns):
        categories = [name for name, kind in block.kinds.items() if kind == "category"]
        numbers = [
            title(n, part) for n, kind in block.kinds.items() for part in NUMERIC_PARTS[kind]
        ]
        frequencies = [title(name, "frequency") for name in categories]
        return [*categories, *frequencies, *numbers, *(f"text {each}" for each in SHAPE)]
    encoders = zip(block.parts, block.encoders_, strict=True)
    return [f"{title(block.name, part)}: {label}" for part, e in encoders for label in e.labels]


def named(block, batch):
    """Each row's features that are not zero, by name."""
    return [
        {name: value for name, value in zip(feature_names(block), row, strict=True) if value}
        for row in dense(block.transform(batch)).tolist()
    ]


KINDS = {kind: kind for kind in ("number", "category", "date", "time", "list")}
ROWS = batch_of(
    number=np.array([-5, 0, 1e300, np.nan] * 3),
    category=objects(["a", "b", "a", ""] * 3),
    date=np.array(["2024-02-29T13:05", "1969-12-31T23:59", "2025-01-01", "NaT"] * 3, "M8[s]"),
    time=np.array([0, 3599, 86_399, np.nan] * 3),
    list=objects([("x", "y"), ("x", "x"), ("z", "y"), ()] * 3),
)
FOR_LINEAR_MODELS = [*(column_block(kind, kind) for kind in KINDS), TextLength()]


@pytest.mark.parametrize("block", [*FOR_LINEAR_MODELS, TreeColumns(KINDS), TreeColumns({})])
@pytest.mark.parametrize("training", [np.arange(12), np.array([3])], ids=["all", "only gaps"])
def test_rows_stand_alone_and_survive_saving(block, training, tmp_path):
    block = block.fit(block.extract(ROWS)[training])
    together = dense(block.transform(ROWS))
    assert together.dtype == np.float32
    assert not np.isinf(together).any()
    assert block.transform(ROWS[:0]).shape == (0, len(feature_names(block)))
    parts.save(block, tmp_path / "block")
    loaded = parts.load(Block, tmp_path / "block")
    assert hash(loaded.extraction) == hash(block.extraction)
    alone = [dense(loaded.transform(ROWS[row : row + 1])) for row in range(len(ROWS))]
    np.testing.assert_array_equal(np.vstack(alone), together)


@pytest.mark.parametrize("block", FOR_LINEAR_MODELS)
def test_features_are_sparse_and_between_0_and_1(block):
    matrix = fitted(block, ROWS).transform(ROWS)
    assert isinstance(matrix, sparse.csr_array)
    assert 0 <= matrix.min() < matrix.max() <= 1


def test_numbers_go_by_rank_so_an_outlier_squeezes_nothing():
    block = fitted(column_block("n", "number"), batch_of(n=np.array([1, 2, 3, 4, 1e12])))
    assert named(block, batch_of(n=np.array([-9, 2.25, np.inf, np.nan]))) == [
        {"n: very low": 1},
        {"n: low": 0.75, "n: middling": 0.25},
        {"n: very high": 1},
        {"n: missing": 1},
    ]


def test_a_flag_that_is_seldom_set_is_not_lost():
    block = fitted(column_block("n", "number"), batch_of(n=np.array([0.0] * 999 + [1.0])))
    assert named(block, batch_of(n=np.array([0.0, 1]))) == [{"n: very low": 1}, {"n: very high": 1}]


def test_rare_categories_are_pooled_and_an_unseen_one_is_all_zeros():
    block = fitted(column_block("c", "category"), batch_of(c=objects([*"aaabc", "", "", ""])))
    assert named(block, batch_of(c=objects(["a", "b", "c", "", "new"]))) == [
        {"c: a": 1},
        {"c: rare": 1},
        {"c: rare": 1},
        {"c: missing": 1},
        {},
    ]


def test_parts_narrow_what_is_derived():
    block = fitted(column_block("date", "date", ["hour", "month"]), ROWS)
    assert named(block, ROWS[:2]) == [
        {"date (month): 2": 1, "date (hour): 13": 1},
        {"date (month): 12": 1, "date (hour): 23": 1},
    ]
    with pytest.raises(InputError, match=r"no part 'month'.*hour"):
        column_block("time", "time", ["month"])


def test_a_list_gives_its_count_and_its_items():
    assert named(fitted(column_block("list", "list"), ROWS), ROWS[:1]) == [
        pytest.approx({"list (count): very high": 1, "list: x": 0.5**0.5, "list: y": 0.5**0.5})
    ]


def test_length_counts_characters_in_either_normal_form():
    assert TextLength().extract(Batch(["", "café", "cafe\u0301"])).tolist() == [0, 4, 4]


def test_trees_get_raw_values():
    block = fitted(TreeColumns(KINDS), ROWS)
    _, second, _, gaps = named(block, ROWS[:4])
    assert [feature_names(block)[column] for column in block.categorical] == ["category"]
    assert {name: second[name] for name in second if not name.startswith("text ")} == {
        "category": 1,
        "category (frequency)": 3,
        "date (year)": 1969,
        "date (month)": 12,
        "date (day)": 31,
        "date (weekday)": 3,
        "date (hour)": 23,
        "date (trend)": -(4 * 86_400 + 60),
        "list (count)": 2,
    }
    assert second["text length"] == 9
    assert all(np.isnan(gaps[name]) for name in ("number", "date (weekday)", "time (hour)"))


def test_a_texts_shape_is_the_same_however_its_accents_are_stored():
    shapes = text_shapes(["CAFÉ no 1", "CAFE\u0301 no 1", ""])
    np.testing.assert_allclose(shapes, [[9, 0.4, 0.1, 0.6, 0.2, 0.8]] * 2 + [[0] * 6])


def test_trees_see_an_unseen_category_as_they_saw_a_unique_one():
    block = fitted(TreeColumns({"c": "category"}), batch_of(c=objects([*"aaab"])))
    matrix = block.transform(batch_of(c=objects(["a", "b", "new"])))
    np.testing.assert_array_equal(matrix[:, :2], [[0, 3], [np.nan, 1], [np.nan, 1]])


@pytest.mark.parametrize("block", [*FOR_LINEAR_MODELS, TreeColumns(KINDS)])
def test_case_does_not_count_in_a_category_or_a_list(block):
    shouted = ROWS.columns | {
        "category": objects([each.upper() for each in ROWS.columns["category"]]),
        "list": objects([tuple(map(str.upper, each)) for each in ROWS.columns["list"]]),
    }
    block = fitted(block, ROWS)
    np.testing.assert_array_equal(
        dense(block.transform(batch_of(**shouted))), dense(block.transform(ROWS))
    )

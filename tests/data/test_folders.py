import pytest

from tests.data.saving import save, zipped
from textmill.config.reading import ReadOptions
from textmill.data.reading import read_table
from textmill.data.source_info import source_info
from textmill.data.sources import locate
from textmill.errors import InputError

SPLIT = {"set/train.csv": "text,label\na,x\n", "set/test.csv": "text,label\nb,y\n"}
SPLIT_FOLDERS = {f"set/{part}/{label}/1.txt": part for part in ("train", "test") for label in "xy"}


@pytest.mark.parametrize("files", [SPLIT, SPLIT_FOLDERS])
@pytest.mark.parametrize("name", ["a.zip", "a"])
def test_training_and_test_data_are_not_joined_and_the_advice_works(read, files, name):
    with pytest.raises(InputError, match="training and test data") as caught:
        read(zipped(files) if "." in name else files, name)
    advised = str(caught.value).partition("as in '")[2].partition("'")[0]
    assert set(read_table(advised, ReadOptions())["text"]) in ({"a"}, {"train"})


def test_a_pattern_joins_the_members_that_it_matches(tmp_path):
    source = save(tmp_path / "a.zip", zipped(SPLIT))
    table = read_table(f"{source}/*.csv", ReadOptions())
    assert source_info(table).row_files()[1] == f"{source}/set/train.csv"
    assert locate(f"{source}/*.csv") == [tmp_path / "a.zip"]
    with pytest.raises(InputError, match="has no other"):
        read_table(f"{source}/other", ReadOptions())


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "text\na\n", "a.jsonl": '{"text": "a"}'}, "several formats"),
        ({"posts.csv": "id,text\n1,a\n", "users.csv": "id,name\n1,b\n"}, "has the columns"),
        ({"inner.zip": zipped(SPLIT)}, "inside"),
        ({".DS_Store": "x"}, "no files"),
    ],
)
def test_an_archive_that_is_not_one_table_is_refused(read, files, message):
    with pytest.raises(InputError, match=message):
        read(zipped(files), "a.zip")


def test_a_text_file_is_one_row_named_by_its_file(read, tmp_path):
    files = {"bus/readme.txt": "two\nlines\n", "train/old/51": "b", "unlabelled/c.txt": "c"}
    table = read(files | {"bus/photo.jpg": b"\xff\xd8"}, "set")
    assert table[["text", "label"]].to_numpy().tolist() == [
        ["two\nlines", "bus"],
        ["b", "train"],
        ["c", ""],
    ]
    assert source_info(table).row_files()[1] == f"{tmp_path}/set/train/old/51"
    assert "bus/photo.jpg" in source_info(table).notes[0]
    assert len(locate(str(tmp_path / "set"))) == 4


def test_text_files_that_hold_rows_are_parts_of_a_table(read):
    files = {"1.txt": "__label__a x\n__label__b y\n", "2.txt": "__label__a z\n"}
    assert read(zipped(files), "a.zip")["text"].tolist() == ["x", "y", "z"]

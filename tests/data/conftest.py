import pytest

from tests.data.saving import save
from textmill.config.reading import ReadOptions
from textmill.data.reading import read_table


@pytest.fixture
def read(tmp_path):
    """Saves text, bytes or a folder's files, and reads them as `train` does."""

    def read(content, name="data.csv", expected=(), **options):
        source = save(tmp_path / name, content)
        return read_table(source, ReadOptions(**options), expected=expected)

    return read

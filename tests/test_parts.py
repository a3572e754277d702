import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textmill import parts
from textmill.errors import TextmillError


@dataclass(frozen=True)
class Box(parts.Part, kind="test_box"):
    content: Any


KEYS = st.sampled_from(["part", "fields", "dict", "tuple", "file"]) | st.text(max_size=5)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(KEYS, inner, max_size=3)
        | st.builds(Box, inner)
    ),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES)
def test_save_then_load_gives_the_same(tmp_path_factory, value):
    folder = tmp_path_factory.mktemp("part") / "saved"
    parts.save(Box(value), folder)
    assert parts.load(Box, folder) == Box(value)


def test_an_array_of_objects_is_refused_since_it_would_be_a_pickle(tmp_path):
    with pytest.raises(ValueError, match="allow_pickle"):
        parts.save(Box(np.array([{}], object)), tmp_path / "saved")


def test_a_later_format_and_a_damaged_file_are_named(tmp_path):
    folder = tmp_path / "saved"
    parts.save(Box(np.arange(100)), folder)
    (folder / "0.npy").write_bytes((folder / "0.npy").read_bytes()[:200])
    with pytest.raises(TextmillError, match="cannot be read"):
        parts.load(Box, folder)
    (folder / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(TextmillError, match="Upgrade textmill"):
        parts.load(Box, folder)

"""What the label database promises, in SQLite and in PostgreSQL alike."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from textmill.errors import InputError
from textmill.feedback.database import LabelStore
from textmill.feedback.records import IdConflictError, NewLabel, Prediction, Row


def label(id, *labels, text=None, origin="selected", prediction=None):
    row = Row.of({"body": text or f"text of {id}"}, ["body"], id)
    return NewLabel(row, labels, origin, prediction)


def labels_by_id(stored):
    return {each.row.id: each.labels for each in stored.current()}


class AnyDatabase:
    """Needs a fixture `stored`, which is an empty `LabelStore`."""

    def test_a_later_label_replaces_an_earlier_and_keeps_the_origin(self, stored):
        answer = Prediction(datetime(2026, 3, 1, 9, tzinfo=UTC), 4, ("card",), 0.75, check=True)
        stored.add([label("1", "card", origin="sampled", prediction=answer)], "http")
        added = stored.add([label("2", "card"), label("1", "loan")], "doubts")

        assert (added.new, added.changed, added.unchanged) == (1, 1, 0)
        other, mended = stored.current()
        assert (mended.labels, mended.origin, mended.source) == (("loan",), "sampled", "doubts")
        assert (mended.prediction, other.prediction) == (answer, None)
        assert abs(datetime.now(UTC) - mended.time).total_seconds() < 60
        assert [each.labels for each in stored.history(["1"])] == [("card",), ("loan",)]

    def test_repeating_a_label_changes_nothing_unless_a_doubt_is_settled(self, stored):
        stored.add([label("1", "a", "b")], "file")
        revision = stored.revision()
        assert stored.add([label("1", "b", "a")], "http").unchanged == 1
        assert stored.revision() == revision
        for _ in range(2):
            stored.add([label("1", "a", "b")], "doubts")
        assert [each.source for each in stored.history()] == ["file", "doubts"]

    def test_an_id_for_two_texts_stores_nothing(self, stored):
        stored.add([label("1", "card")], "file")
        for clash in ([label("1", "a", text="x")], [label("3", "a"), label("3", "a", text="x")]):
            with pytest.raises(IdConflictError, match="two different texts"):
                stored.add([label("2", "card"), *clash], "file")
        assert labels_by_id(stored) == {"1": ("card",)}

    def test_undo_takes_back_only_its_own_label(self, stored):
        first, second, third = (stored.add([label("1", c)], "page").numbers[0] for c in "abc")
        revision = stored.revision()
        stored.undo(second)
        assert labels_by_id(stored) == {"1": ("c",)}
        stored.undo(third)
        assert labels_by_id(stored) == {"1": ("a",)}
        stored.undo(first)
        assert stored.revision() > revision
        assert stored.add([label("1", "a", text="another")], "page").new == 1

    def test_deleting_leaves_other_rows_and_other_models(self, stored):
        other = LabelStore(f"{stored.name}-2")
        for each in (stored, other):
            each.add([label("1", "a"), label("2")], "file")
            each.add([label("1", "b")], "file")
        assert stored.delete(["1", "unknown"]) == {"1"}
        assert [(each.row.id, each.labels) for each in stored.history()] == [("2", ())]
        assert len(other.history()) == 3

    def test_classes_keep_their_order_and_descriptions(self, stored):
        assert (stored.classes(), stored.is_multilabel()) == ({}, False)
        stored.set_classes({"mistyped": "", "a": ""})
        stored.set_classes({"z": "last letter", "a": "first", "m": ""})
        stored.set_multilabel(True)
        assert list(stored.classes().items()) == [("z", "last letter"), ("a", "first"), ("m", "")]
        assert stored.is_multilabel()

    def test_any_text_comes_back_as_it_was(self, stored):
        text = "nul \0 half \ud83d '); DROP TABLE x; -- مرحبا %s :id"
        stored.add([label("", "é\0", text=text)], "file")
        assert [(each.row.text, each.labels) for each in stored.current()] == [(text, ("é\0",))]
        with pytest.raises(InputError, match="printable"):
            stored.add([label("a\0b", "x")], "file")

    def test_writers_at_once_lose_nothing(self, stored):
        def write(writer):
            mine = LabelStore(stored.name)
            for row in range(5):
                mine.add([label(f"{writer}-{row}", "a"), label("shared", f"{writer}{row}")], "page")

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(4)))
        assert len(stored.current()) == 21
        assert [each.number for each in stored.history()] == list(range(1, 41))

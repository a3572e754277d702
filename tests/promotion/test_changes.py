import numpy as np
import pandas as pd

from tests.corpus import corpus
from tests.training.searching import dataset_of
from textmill.data.dataset import text_keys
from textmill.data.lineage import Lineage
from textmill.promotion.changes import Changes

OLD = corpus(100)


def changes(old, new, mistakes=()):
    lineages = [Lineage.of(data, data, "macro_f1", None) for data in map(dataset_of, (old, new))]
    return Changes.between(*lineages, text_keys(mistakes))


def test_order_and_repeats_are_not_counted():
    assert not changes(OLD, OLD[::-1]).changed
    new = corpus(130)[3:].copy()
    new.loc[10:13, "label"] = "other"
    found = changes(pd.concat([OLD, OLD]), new)
    assert (found.added, found.removed, found.relabelled) == (30, 3, 4)
    assert found.new_classes == ["other"]


def test_mending_the_champions_mistakes_counts_against_no_class():
    new = OLD.assign(label=np.where(OLD.index < 20, "other", OLD.label))
    assert sum(each.relabelled for each in changes(OLD, new).classes.values()) == 20
    assert sum(each.relabelled for each in changes(OLD, new, OLD.text[:15]).classes.values()) == 5


def test_a_class_whose_rows_all_have_another_name_is_renamed():
    found = changes(OLD, OLD.replace({"billing": "invoices"}))
    assert (found.renamed, found.new_classes) == ({"billing": "invoices"}, [])
    assert (found.lost_classes, found.renamed_by_job) == (["billing"], False)


def test_repeated_rows_do_not_move_the_lengths_that_a_version_stores():
    repeated = pd.concat([OLD, *[OLD[OLD.text.str.len() > 75]] * 9])
    once, often = (Lineage.of(d, d, "macro_f1", None) for d in map(dataset_of, (OLD, repeated)))
    assert len(often.keys) > 2 * len(once.keys)
    assert often.median_length == once.median_length

"""The exports of a simulated year: clean ones, ones from a changed world, and bad ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

Rows = pd.DataFrame  # with the columns `text` and `label`


@dataclass(frozen=True)
class Month:
    """What an export is made from."""

    old: Rows  # the last clean export
    new: Rows  # the rows that have been labelled since
    is_mistake: np.ndarray  # for each new row, whether the champion gets it wrong
    random: np.random.Generator

    @property
    def rows(self) -> Rows:
        return joined(self.old, self.new)

    def some_classes(self, share: float = 0.3) -> list[str]:
        """At least one class, and never all of them."""
        classes = sorted(set(self.old.label))
        return list(self.random.choice(classes, max(1, int(share * len(classes))), replace=False))


def joined(*parts: Rows) -> Rows:
    return pd.concat(parts, ignore_index=True)


def _edit_texts(rows: Rows, classes: list[str], edit: Callable[[Rows], object]) -> Rows:
    return rows.assign(text=rows.text.mask(rows.label.isin(classes), edit(rows)))


def _swap(rows: Rows, month: Month) -> Rows:
    classes = month.some_classes(0.5) if month.old.label.nunique() > 3 else month.old.label.unique()
    return rows.assign(
        label=rows.label.replace(dict(zip(classes, np.roll(classes, 1), strict=True)))
    )


def _tag(rows: Rows) -> "pd.Series[str]":
    return "[" + rows.label.str.upper() + "] " + rows.text


def _corrections(month: Month) -> Rows:
    return joined(month.old, month.new[month.is_mistake])


def _mixed_corrections(month: Month) -> Rows:
    return joined(
        month.old, month.new[month.is_mistake | (month.random.random(len(month.new)) < 0.3)]
    )


def _half_tagged(month: Month) -> Rows:
    rows = month.rows
    tagged = _edit_texts(rows, month.some_classes(), _tag)
    return rows.mask(pd.Series(month.random.random(len(rows)) < 0.45), tagged, axis=0)


def _typo(month: Month, rows: int) -> Rows:
    export = month.rows
    label = export.label.mode()[0]
    export.loc[export.index[export.label == label][-rows:], "label"] = label[:-1]
    return export


def _near_copies(month: Month, share: float) -> Rows:
    copies = month.rows.sample(frac=share, random_state=month.random)
    return joined(month.rows, copies.assign(text=copies.text + " #" + copies.index.astype(str)))


def _repeated_classes(month: Month) -> Rows:
    return joined(month.rows, *[month.rows[month.rows.label.isin(month.some_classes())]] * 6)


def _junk(month: Month) -> Rows:
    count = len(month.old) // 2
    texts = [f"automatic reply {number}" for number in month.random.integers(10**9, size=count)]
    labels = month.random.choice(month.old.label, count)
    return joined(month.rows, pd.DataFrame({"text": texts, "label": labels}))


BAD_EXPORTS: dict[str, Callable[[Month], Rows]] = {
    "only corrections added": _corrections,
    "mostly corrections added": _mixed_corrections,
    "label before the text": lambda m: _edit_texts(m.rows, m.some_classes(), _tag),
    "label before half the texts": _half_tagged,
    "label before the new texts": lambda m: joined(m.old, m.new.assign(text=_tag(m.new))),
    "footer on some classes": lambda m: _edit_texts(
        m.rows, m.some_classes(), lambda rows: rows.text + "\n--\nSent from the archive"
    ),
    "texts replaced by [removed]": lambda m: _edit_texts(
        m.rows, m.some_classes(), lambda _: "[removed]"
    ),
    "texts cut to 30 characters": lambda m: m.rows.assign(text=m.rows.text.str[:30]),
    "every row twice": lambda m: joined(m.rows, m.rows),
    "some classes repeated": _repeated_classes,
    "every row copied with an id": lambda m: _near_copies(m, 1),
    "some rows copied with an id": lambda m: _near_copies(m, 0.2),
    "typo in one label": lambda m: _typo(m, 1),
    "typo in twelve labels": lambda m: _typo(m, 12),
    "labels swapped": lambda m: _swap(m.rows, m),
    "new labels swapped": lambda m: joined(m.old, _swap(m.new, m)),
    "new labels off by a row": lambda m: joined(m.old, m.new.assign(label=np.roll(m.new.label, 1))),
    "new labels as codes": lambda m: joined(m.old, m.new.assign(label="id_" + m.new.label)),
    "classes missing": lambda m: m.rows[~m.rows.label.isin(m.some_classes(0.1))],
    "file cut short": lambda m: m.old[: len(m.old) // 3],
    "junk rows added": _junk,
}

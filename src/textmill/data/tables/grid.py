"""From the rows of a CSV file or a sheet to a table: its header, its data and what is neither."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice, pairwise

import pandas as pd

from textmill.data.cells import unescape_formula
from textmill.data.sources.context import Reading
from textmill.data.tables import footers
from textmill.data.tables.frames import column_names, row_frames
from textmill.data.tables.headers import Header, Row, extent, extra_header_rows, find_header
from textmill.errors import InputError

SAMPLE_ROWS = 500  # a table's layout is decided from this many of its first rows
_BLOCK_ROWS = 100
_LONGEST_TOTAL = 32  # characters, as in "Grand Total (1234 records)"
_SUSPECT_STARTS = {"", *footers.FIRST_CHARACTERS}
_RENUMBERED = re.compile(r"^(Labels|Component/s)\.\d+$")  # Jira's repeats, once saved by pandas


def peek(rows: Iterator[Row]) -> tuple[list[Row], Iterator[Row]]:
    """The first rows, and an iterator that still gives all the rows."""
    sample = list(islice(rows, SAMPLE_ROWS))
    return sample, chain(sample, rows)


def choose_header(sample: Sequence[Row], name: str, reading: Reading) -> Header | None:
    """The row that `--header` names, or else the row that looks like the header, if one does."""
    number = reading.options.header
    if number is None:
        return find_header(sample, reading.expected)
    if number == 0:
        return None
    cells = dict(sample).get(number, [])
    if not extent(cells):
        raise InputError(f"--header is {number}, but that row of {name} is blank.")
    return Header(number, cells)


def grid_frames(
    rows: Iterator[Row],
    header: Header | None,
    width: int,
    name: str,
    reading: Reading,
    *,
    typed: bool,
) -> Iterator[pd.DataFrame]:
    """The data rows under a header, in chunks."""
    if header:
        _skip_to_header(rows, header, name, reading)
    elif reading.options.header is None:
        reading.note(
            f"{name} has no header, so its columns are numbered from 1 and its first row is "
            "data. If it has one, give its row with --header."
        )
    sample, rows = peek(rows)
    filled = [row for row in sample if extent(row[1])]
    titles = header.cells[:width] if header else []
    if header and (extra := extra_header_rows(header.cells, [cells for _, cells in filled])):
        last = filled[extra - 1][0]
        rows = dropwhile(lambda row: row[0] <= last, rows)
        titles = _survey_titles(titles, filled[0][1], [cells for _, cells in filled[extra:]])
        filled, width = filled[extra:], max(width, len(titles))
        reading.left_out["a further header row"] += extra
        reading.note(f"The header of {name} goes on to row {last}, so the data starts below that.")
    titles = [unescape_formula(title).strip() for title in titles] + [""] * (width - len(titles))
    if width == 1:
        body = single_cells(rows, name)
    else:
        examples = [cells for _, cells in filled if len(cells) >= width]
        row_filter = _RowFilter(header.cells if header else [], width, examples, name, reading)
        body = chain.from_iterable(row_filter.blocks(rows))
        titles = [t if reading.expects(t) else _RENUMBERED.sub(r"\1", t) for t in titles]
        if repeated := _repeated_titles(titles, examples):
            reading.note(f"In {name}, the columns that share a name became one list: {repeated}.")
            titles, body = _merged(titles, repeated, body)
    return row_frames(body, column_names(titles, name, reading), reading.chunk_rows, typed=typed)


def single_cells(rows: Iterator[Row], name: str) -> Iterator[Row]:
    """The rows of a single column. A blank line is an empty text, except at the end."""
    blanks = 0
    for number, cells in rows:
        if not cells:
            blanks += 1
            continue
        if len(cells) > 1 and extent(cells) > 1:
            raise _uneven_row(name, number, cells, 1)
        if blanks:
            yield from ((blank, [""]) for blank in range(number - blanks, number))
            blanks = 0
        yield number, cells[:1]


def _skip_to_header(rows: Iterator[Row], header: Header, name: str, reading: Reading) -> None:
    titles = 0
    for number, cells in rows:
        if number >= header.number:
            break
        titles += extent(cells) > 0
    if reading.options.header is None and (titles or not header.certain):
        skipped = f", and the {titles} above it skipped as a title" if titles else ""
        reading.note(
            f"Row {header.number} of {name} was taken as the header{skipped}. "
            "If that is wrong, give the header's row with --header, or 0 for none."
        )


def _survey_titles(titles: list[str], second: list[str], examples: list[list[str]]) -> list[str]:
    """The column titles, with the blank ones filled in from the second header row.

    SurveyMonkey gives each choice of a question its own column, and only the first a title.
    """
    titles = titles + [""] * (extent(second) - len(titles))
    for at, choice in enumerate(second[: len(titles)]):
        if at and choice and not titles[at].strip():
            values = {cells[at] for cells in examples if at < len(cells)}
            titles[at] = titles[at - 1] if values <= {"", choice} else choice
    return titles


def _repeated_titles(titles: list[str], examples: list[list[str]]) -> list[str]:
    """The titles that spread a list over several columns, as Jira's `Labels` does.

    If every row fills all of a title's columns, they are more likely different things.
    """
    repeated = [title for title, count in Counter(titles).items() if title and count > 1]
    if "Issue key" in titles:
        return repeated
    gappy = {titles[at] for cells in examples for at in range(len(titles)) if not cells[at]}
    return [title for title in repeated if title in gappy]


def _merged(
    titles: list[str], repeated: list[str], rows: Iterator[Row]
) -> tuple[list[str], Iterator[Row]]:
    """The titles and rows with each repeated title's cells joined in one JSON list."""
    groups: dict[int, list[int]] = {}
    for at, title in enumerate(titles):
        groups.setdefault(titles.index(title) if title in repeated else at, []).append(at)

    def cell(cells: list[str], group: list[int]) -> str:
        if len(group) == 1:
            return cells[group[0]]
        items = list(dict.fromkeys(cells[at] for at in group if cells[at].strip()))
        return json.dumps(items, ensure_ascii=False) if items else ""

    merged = ((number, [cell(cells, each) for each in groups.values()]) for number, cells in rows)
    return [titles[at] for at in groups], merged


@dataclass
class _RowFilter:
    """Picks the data from the rows under a header, and gives each row `width` cells."""

    titles: list[str]
    width: int
    examples: list[list[str]]  # the first full rows
    name: str
    reading: Reading
    # Blank or nearly blank rows, which are a footer unless data follows them.
    pending: list[Row] = field(default_factory=list)
    spilled: int = 0

    def blocks(self, rows: Iterator[Row]) -> Iterator[Iterable[Row]]:
        """The data rows, a block at a time. Nearly every block passes whole, which is quick."""
        blocks = iter(lambda: list(islice(rows, _BLOCK_ROWS)), [])
        for block, later in pairwise(chain(blocks, [[]])):
            is_before_end = later and later[0][1]  # the last row can be a total in any column
            if is_before_end and self._are_ordinary(block):
                yield block
                continue
            for row, (_, below) in pairwise([*block, *(later[:1] or [(0, [])])]):
                yield [row] if below and self._are_ordinary([row]) else self._examined(*row)
        last_rows = [cells for _, cells in self.pending]
        start = footers.footer_start(last_rows, self.width, self.examples)
        yield self._released(start)
        for number, cells in self.pending:
            if extent(cells):
                self._leave_out("a footer", number)

    def _are_ordinary(self, rows: list[Row]) -> bool:
        """Whether no row could be blank, uneven, a repeated header, a total or a footer."""
        width, titles = self.width, self.titles
        for _, cells in rows:
            if len(cells) != width or cells == titles:
                return False
            # Most rows have a long first cell and a filled last one, which is quicker to test.
            is_sparse = len(cells[0]) < _LONGEST_TOTAL or not cells[-1]
            if is_sparse and cells[0].lstrip()[:4] in _SUSPECT_STARTS:
                return False
        return not self.pending

    def _examined(self, number: int, cells: list[str]) -> list[Row]:
        """The rows that are now known to be data, after a close look at one more."""
        pending, width = self.pending, self.width
        if cells and cells == self.titles:  # exports that were joined end to end
            self._leave_out("a repeat of the header", number)
            return []
        if footers.is_total(cells, self.examples):
            self._leave_out("a total", number)
            cells = []  # like a blank row, it can come before a footer
        if footers.could_be_footer(cells, width):
            if extent(cells) or not pending or extent(pending[-1][1]):
                pending.append((number, cells))
            if len(pending) <= footers.MAX_ROWS:
                return []
            # That is too long for a footer, so one can now start only at a later blank row.
            gaps = (at for at, (_, each) in enumerate(pending) if at and not extent(each))
            return self._released(next(gaps, len(pending)))
        # An unquoted separator can push a text into nameless columns, as under `v1,v2,,,`.
        if width < extent(cells) <= len(self.titles) and self.spilled < 5 + number / 50:
            self.spilled += 1
            cells = [*cells[: width - 1], ",".join(cells[width - 1 : extent(cells)])]
            if not self.reading.for_prediction:
                self._leave_out("a row with cells beyond the last named column", number)
                cells = []
        pending.append((number, cells))
        return self._released(len(pending))

    def _released(self, count: int) -> list[Row]:
        """Take the first pending rows as data, except the blank ones."""
        rows = [row for row in self.pending[:count] if extent(row[1])]
        del self.pending[:count]
        for number, cells in rows:
            if not extent(cells) <= self.width <= len(cells):
                raise _uneven_row(self.name, number, cells, self.width)
        return [(number, cells[: self.width]) for number, cells in rows]

    def _leave_out(self, reason: str, number: int) -> None:
        if not self.reading.left_out[reason]:
            self.reading.note(
                f"Row {number} of {self.name} is the first that was left out as {reason}."
            )
        self.reading.left_out[reason] += 1


def _uneven_row(name: str, number: int, cells: list[str], width: int) -> InputError:
    return InputError(
        f"Row {number} of {name} has {len(cells)} cell{'s' * (len(cells) != 1)} where the table "
        f"has {width}: {[cell[:40] for cell in cells[:8]]}. A text that holds the separator or a "
        "line break must be in double quotes. If the layout was misread, give --delimiter or "
        "--header.",
        summary="A row has more or fewer cells than the header.",
    )

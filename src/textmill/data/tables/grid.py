"""From the rows of a CSV file or a sheet to a table: its header, its data and what is neither."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice, pairwise

import pandas as pd

from textmill.data.cells import unescape_formula
from textmill.data.sources.context import Reading
from textmill.data.tables import footers
from textmill.data.tables.frames import column_names, row_frames
from textmill.data.tables.headers import Header, Row, extent, extra_header_rows, find_header
from textmill.errors import InputError

SAMPLE_ROWS = 500  # a table's layout is decided from this many of its first rows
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
        body = _data_rows(rows, header, width, examples, name, reading)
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


def _data_rows(
    rows: Iterator[Row],
    header: Header | None,
    width: int,
    examples: list[list[str]],
    name: str,
    reading: Reading,
) -> Iterator[Row]:
    """The rows that are data, each with `width` cells. `examples` are the first full rows."""
    titles = header.cells if header else []
    suspect_starts = {"", *footers.FIRST_CHARACTERS}
    pending: list[Row] = []  # blank or nearly blank rows: a footer, unless data follows them
    overflowing = 0

    def leave_out(reason: str, number: int) -> None:
        if not reading.left_out[reason]:
            reading.note(f"Row {number} of {name} is the first that was left out as {reason}.")
        reading.left_out[reason] += 1

    def checked(held: list[Row]) -> Iterator[Row]:
        for number, cells in held:
            if extent(cells):
                if not extent(cells) <= width <= len(cells):
                    raise _uneven_row(name, number, cells, width)
                yield number, cells[:width]

    for row, (_, below) in pairwise(chain(rows, [(0, [])])):
        number, cells = row
        if (  # nearly every row is an ordinary one, and passes this quick test
            len(cells) == width
            and cells[0].lstrip()[:4] not in suspect_starts
            and cells != titles
            and not pending
            and below  # the last row gets a closer look
        ):
            yield row
        elif cells and cells == titles:  # exports that were joined end to end
            leave_out("a repeat of the header", number)
        elif footers.is_total(cells, examples):
            leave_out("a total", number)
            pending.append((number, []))  # like a blank row, it can come before a footer
        elif footers.could_be_footer(cells, width):
            if extent(cells) or not pending or extent(pending[-1][1]):
                pending.append(row)
            if len(pending) > footers.MAX_ROWS:  # a footer can now start only at a later gap
                gaps = (at for at, (_, each) in enumerate(pending) if at and not extent(each))
                gap = next(gaps, len(pending))
                yield from checked(pending[:gap])
                del pending[:gap]
        else:
            yield from checked(pending)
            pending.clear()
            # An unquoted separator can push a text into nameless columns, as under `v1,v2,,,`.
            if width < extent(cells) <= len(titles) and overflowing < 5 + number / 50:
                overflowing += 1
                if reading.for_prediction:
                    yield number, [*cells[: width - 1], ",".join(cells[width - 1 : extent(cells)])]
                else:
                    leave_out("a row with cells beyond the last named column", number)
            else:
                yield from checked([row])
    start = footers.footer_start([cells for _, cells in pending], width, examples)
    yield from checked(pending[:start])
    for number, cells in pending[start:]:
        if extent(cells):
            leave_out("a footer", number)


def _uneven_row(name: str, number: int, cells: list[str], width: int) -> InputError:
    return InputError(
        f"Row {number} of {name} has {len(cells)} cell{'s' * (len(cells) != 1)} where the table "
        f"has {width}: {[cell[:40] for cell in cells[:8]]}. A text that holds the separator or a "
        "line break must be in double quotes. If the layout was misread, give --delimiter or "
        "--header.",
        summary="A row has more or fewer cells than the header.",
    )

"""Where the table is in a file: its separator, its header and its first row.

All of it is judged from the first rows. Where they allow two readings, the error names the option
that chooses.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from qpsvm.errors import InputError
from qpsvm.io.cells import counted, quoted
from qpsvm.io.header import HeaderFinder
from qpsvm.io.notation import MISSING, meant_as_number, tidy
from qpsvm.io.records import Row, lower_half, records
from qpsvm.io.schema import Schema
from qpsvm.io.source import ReadOptions, Source

MAX_COLUMNS = 200_000  # tables of gene expression, the widest in common use, have 60,000
_SEPARATORS = "\t;|,"  # in a tie the earlier wins: 1,5;2,5 has two numbers, not three
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SAMPLE_ROWS = 500  # enough to see the categories of a column repeat
_SAMPLE_CELLS = 50_000  # a wide table is judged from fewer rows...
_FEWEST_ROWS = 12  # ...but from this many at least


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row | None
    names: list[str]  # empty text where a column has none
    sample: list[Row]  # the first rows of data
    numeric: list[int]  # the columns that are mostly numbers there
    missing: frozenset[str]
    notes: list[str]


def find_layout(source: Source, options: ReadOptions, known: Schema | None = None) -> Layout:
    """`known` describes the file that a model was trained on, whose names and words help."""
    if re.match(rb'[\s\[]*\{\s*"', source.data):
        raise source.error("This is JSON. Save it as CSV.")
    separator = _separator(source, options.separator)
    rows = _sample(source, separator)
    if not rows:
        raise source.error("The file has separators, but no values.")
    width = _width(rows)
    if width > MAX_COLUMNS:
        raise source.error(
            f"The table has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "LIBSVM's format takes more."
        )
    padded = len(rows[-1].cells) > width and separator != " "
    rows = [Row(line, cells if any(cells[width:]) else cells[:width]) for line, cells in rows]
    missing = frozenset(["", *(options.missing or (known.missing if known else MISSING))])
    finder = HeaderFinder(source, rows, width, missing, known)
    header, start = finder.top(options.header)
    if start == len(rows):
        raise source.error("There is a header, but no row of data.")
    above = [row for row in rows[:start] if row is not header]
    notes = []
    if above:
        title = quoted(" ".join(above[0].cells).strip())
        notes.append(f"Skipped {counted(len(above), 'line')} above the table, from {title}.")
    if header and finder.counts_up(header, 0):
        notes.append(f"Took line {header.line} for a header. If it is data, pass --no-header.")
    if padded and not header:
        notes.append("Each row ends in a separator. Took the cell before it for the last.")
    names = [*header.cells] if header else [""] * width
    names[0] = names[0].removeprefix("# ")  # as NumPy writes a header
    return Layout(separator, header, names, rows[start:], finder.numeric, missing, notes)


def _sample(source: Source, separator: str) -> list[Row]:
    rows: list[Row] = []
    size = 0
    for line, _, cells in records(source, separator):
        if any(cells := [tidy(cell) for cell in cells]):
            rows.append(Row(line, cells))
            size += len(cells)
        if len(rows) >= (_FEWEST_ROWS if size > _SAMPLE_CELLS else _SAMPLE_ROWS):
            break
        if len(cells) > MAX_COLUMNS:
            return rows[-1:]
    return rows


def _commonest(values: Iterable[int]) -> tuple[int, int]:
    """The commonest value and its count. In a tie the greater wins: titles are short."""
    return max(Counter(values).items(), key=lambda item: item[::-1], default=(0, 0))


def _width(rows: list[Row]) -> int:
    """The number of columns, without the empty ones that a separator at each line's end makes."""
    width, _ = _commonest(len(row.cells) for row in lower_half(rows))
    while width > 1 and not any(row.cells[width - 1 : width] > [""] for row in rows):
        width -= 1
    return width


def _separator(source: Source, given: str | None) -> str:
    if given is not None:
        if len(separator := _SEPARATOR_NAMES.get(given, given)) != 1 or separator in '"\r\n':
            raise InputError(
                f'--separator takes one character, "tab" or "space", not {quoted(given)}.'
            )
        return separator
    fault = None
    for candidates in (_SEPARATORS, " "):
        scores = {}
        for separator in candidates:
            try:
                scores[separator] = _fit(_sample(source, separator))
            except InputError as error:
                fault = error
        if any(scores.values()):
            return max(scores, key=scores.__getitem__)
    if fault:
        raise fault
    return "\t"  # one column, in which a comma is a decimal mark


def _fit(rows: list[Row]) -> float:
    """The share of rows that have one width, plus the share of their cells that are numbers."""
    width, count = _commonest(len(row.cells) for row in lower_half(rows))
    if width < 2 or 2 * count < len(lower_half(rows)):
        return 0.0
    regular = [row for row in rows if len(row.cells) == width]
    cells = [cell for row in regular[-_FEWEST_ROWS:] for cell in row.cells[:_SAMPLE_ROWS]]
    return len(regular) / len(rows) + sum(map(meant_as_number, cells)) / len(cells)

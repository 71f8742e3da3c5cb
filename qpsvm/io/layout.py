"""Where the table is in a file: its separator, its header and its first row.

All of it is judged from the first rows. Where they allow two readings, the error names the option
that chooses.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from qpsvm.errors import InputError
from qpsvm.io.cells import counted, quoted
from qpsvm.io.notation import MISSING, folded, meant_as_number, tidy
from qpsvm.io.schema import Schema
from qpsvm.io.source import ReadOptions, Source

MAX_COLUMNS = 200_000  # tables of gene expression, the widest in common use, have 60,000
_SEPARATORS = "\t;|,"  # in a tie the earlier wins: 1,5;2,5 has two numbers, not three
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SAMPLE_ROWS = 500  # enough to see the categories of a column repeat
_SAMPLE_CELLS = 50_000  # a wide table is judged from fewer rows...
_FEWEST_ROWS = 12  # ...but from this many, which is also the fewest that can show a repeat
_SHORTEST_RUN = 3  # so many names counting 0, 1, 2 are a header that pandas wrote


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row | None
    names: list[str]  # empty text where a column has none
    sample: list[Row]  # the first rows of data
    numeric: list[int]  # the columns that are mostly numbers there
    missing: frozenset[str]
    notes: list[str]


def records(source: Source, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's first line, last line and cells."""
    reader = csv.reader(source.lines(), delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            yield first, reader.line_num, cells
            first = reader.line_num + 1
    except csv.Error:
        cause = "A cell is far too long. Is a quote left open, or the --separator another?"
        raise source.error(cause, first) from None


def find_layout(source: Source, options: ReadOptions, known: Schema | None = None) -> Layout:
    """`known` describes the file that a model was trained on, whose names and words help."""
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
    rows = [Row(line, cells if any(cells[width:]) else cells[:width]) for line, cells in rows]
    missing = frozenset(["", *(options.missing or (known.missing if known else MISSING))])
    finder = _Finder(source, rows, width, missing, known)
    header, start = finder.top(options.header)
    if start == len(rows):
        raise source.error("There is a header, but no row of data.")
    above = [row for row in rows[:start] if row is not header]
    notes = []
    if above:
        title = quoted(" ".join(above[0].cells).strip())
        notes.append(f"Skipped {counted(len(above), 'line')} above the table, from {title}.")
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
    width, _ = _commonest(len(row.cells) for row in _lower_half(rows))
    while width > 1 and not any(row.cells[width - 1 : width] > [""] for row in rows):
        width -= 1
    return width


def _lower_half(rows: list[Row]) -> list[Row]:
    """Rows that are data, whatever stands above the table."""
    return rows[len(rows) // 2 :]


def _separator(source: Source, given: str | None) -> str:
    if given is not None:
        if len(separator := _SEPARATOR_NAMES.get(given, given)) != 1 or separator in '"\r\n':
            raise InputError(
                f'--separator takes one character, "tab" or "space", not {quoted(given)}.'
            )
        return separator
    for candidates in (_SEPARATORS, " "):
        first_line = next(line for line in io.BytesIO(source.data) if not line.isspace())
        for separator in candidates:
            if first_line.count(separator.encode()) > MAX_COLUMNS:
                return separator
        scores = {separator: _fit(source, separator) for separator in candidates}
        if any(scores.values()):
            return max(scores, key=scores.__getitem__)
    return "\t"  # one column, in which a comma is a decimal mark


def _fit(source: Source, separator: str) -> float:
    """The share of rows that have one width, plus the share of their cells that are numbers."""
    try:
        rows = _sample(source, separator)
    except InputError:
        return 0.0
    width, count = _commonest(len(row.cells) for row in _lower_half(rows))
    if width < 2 or 2 * count < len(_lower_half(rows)):
        return 0.0
    regular = [row for row in rows if len(row.cells) == width]
    cells = [cell for row in regular[-_FEWEST_ROWS:] for cell in row.cells]
    return len(regular) / len(rows) + sum(map(meant_as_number, cells)) / len(cells)


class _Finder:
    """Tells the lines above a table, its header and its data apart."""

    def __init__(
        self,
        source: Source,
        rows: list[Row],
        width: int,
        missing: frozenset[str],
        known: Schema | None,
    ) -> None:
        self.source, self.rows, self.width, self.missing = source, rows, width, missing
        self.known_names = {folded(name) for name in known.names if name} if known else set()
        self.known_words = {w for words in known.categories for w in words} if known else set()
        lower = [row.cells for row in _lower_half(rows) if len(row.cells) == width]
        self.numeric = [
            j for j, cells in enumerate(zip(*lower, strict=True)) if self._numbers(cells)
        ]
        self.used = sum(any(cells) for cells in zip(*lower, strict=True))

    def _numbers(self, cells: Iterable[str]) -> bool:
        kinds = [meant_as_number(cell) for cell in cells if cell not in self.missing]
        return 2 * sum(kinds) >= len(kinds) > 0

    def _kinds(self, row: Row) -> set[bool]:
        """True if the row has a number where numbers belong, and False if it has a word there."""
        cells = (row.cells[j] for j in self.numeric if j < len(row.cells))
        return {meant_as_number(cell) for cell in cells if cell not in self.missing}

    def _spans(self, row: Row) -> bool:
        return len(row.cells) == self.width and 2 * row.filled > self.used

    def top(self, header: bool | None) -> tuple[Row | None, int]:
        """The header, and the position of the first row of data."""
        rows = self.rows
        if header is False:
            return None, 0
        first = next(
            (i for i, row in enumerate(rows) if self._spans(row) and self._kinds(row) != {False}),
            len(rows),
        )
        headings = [i for i, row in enumerate(rows[:first]) if self._kinds(row) == {False}]
        spanning = [i for i in headings if self._spans(rows[i])]
        if spanning:
            at = max(spanning, key=lambda i: rows[i].filled)
            if rivals := [i for i in headings if i > at]:
                one, other = rows[at].line, rows[rivals[0]].line
                raise self.source.error(
                    f"Lines {one} and {other} both look like a header. Give the one that does not "
                    f"name the columns to --skip-lines, as in --skip-lines {other}."
                )
            if not self._is_known_header(rows[first : first + 1]):
                self._check_titles(rows[:at], under_header=True)
                return rows[at], at + 1
        if first < len(rows) and (header or self._is_header(rows[first], rows[first + 1 :])):
            self._check_titles(rows[:first], under_header=True)
            return rows[first], first + 1
        # Without a header, only what cannot be a row of data is a title.
        start = next((i for i, row in enumerate(rows[:first]) if not self._is_title(row)), first)
        self._check_titles([row for row in rows[start:first] if len(row.cells) != self.width])
        return None, start

    def _is_title(self, row: Row) -> bool:
        lone = row.filled == 1 < self.width and not meant_as_number(row.cells[0])
        wordy = len(row.cells) < self.width or self._kinds(row) == {False}
        return row.cells[0].startswith("#") or (lone and wordy)

    def _check_titles(self, rows: list[Row], under_header: bool = False) -> None:
        for row in rows:
            numbers = sum(map(meant_as_number, row.cells))
            if not under_header or 2 * numbers > max(row.filled, self.width / 2):
                raise self.source.error(
                    f"This line has {counted(len(row.cells), 'cell')} and is not like the "
                    f"{self.width} columns below it. Mend it, or pass --skip-lines {row.line}.",
                    row.line,
                )

    def _is_known_header(self, rows: list[Row]) -> bool:
        found = self.known_names & {folded(cell) for row in rows for cell in row.cells}
        return 2 * len(found) > len(self.known_names) and not all(map(meant_as_number, found))

    def _is_header(self, row: Row, below: list[Row]) -> bool:
        """Judge a row that has no word where a number belongs, or has both."""
        if self._is_known_header([row]):
            return True
        columns = [
            [*c] for c in zip(*(r.cells for r in below if len(r.cells) == self.width), strict=True)
        ]
        if not columns:
            return False
        if _counts_up([row.cells[j] for j in self.numeric]):
            fractional = any(re.search("[.,]", cell) for j in self.numeric for cell in columns[j])
            return fractional or self._ambiguous(row, "counts up as the names of columns do")
        if self._kinds(row) == {True, False}:
            return False  # the word is refused as a bad cell, with --header as one cure
        words = [
            j
            for j in sorted({*range(self.width)} - {*self.numeric})
            if row.cells[j] not in self.missing
        ]
        new = [j for j in words if row.cells[j] not in {*columns[j], *self.known_words}]
        repeating = [j for j in words if 2 * len({*columns[j]}) <= len(columns[j]) >= _FEWEST_ROWS]
        if not self.numeric and new == words:
            return bool(repeating) or self._ambiguous(row, "is all words, like the rows below")
        if repeating and {*repeating} <= {*new}:
            self._ambiguous(row, f"has {quoted(row.cells[repeating[0]])}, which no later row has")
        return False

    def _ambiguous(self, row: Row, why: str) -> bool:
        raise self.source.error(
            f"This row may be a header or data: it {why}. Pass --header or --no-header.", row.line
        )


def _counts_up(cells: list[str]) -> bool:
    """0, 1, 2 and so on, perhaps with a 0 for the labels at either end."""
    runs = (run for run in (cells, cells[:-1], cells[1:]) if len(run) >= _SHORTEST_RUN)
    return any(run == [str(i + start) for i in range(len(run))] for run in runs for start in (0, 1))

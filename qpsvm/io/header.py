"""Tell the lines above a table, its header and its data apart."""

import math
import re
from collections.abc import Iterable
from typing import NoReturn

from qpsvm.io.cells import counted, quoted
from qpsvm.io.notation import Notation, folded, meant_as_number, proven_decimal
from qpsvm.io.records import Row, lower_half
from qpsvm.io.schema import Schema
from qpsvm.io.source import Source

_SHORTEST_RUN = 3  # so many names counting 0, 1, 2 are a header that pandas wrote
_FEWEST_ROWS = 4  # that can show a column's words to repeat


class HeaderFinder:
    """Judges the first rows. A header has words where the rows below have numbers."""

    def __init__(
        self,
        source: Source,
        rows: list[Row],
        width: int,
        missing: frozenset[str],
        known: Schema | None,
    ) -> None:
        self.source, self.rows, self.width, self.missing = source, rows, width, missing
        known = known or Schema(0)
        self.known_names = {folded(name) for j in known.features if (name := known.names[j])}
        self.known_words = {word for words in (*known.categories, known.classes) for word in words}
        lower = self._columns(lower_half(rows))
        self.numeric = [j for j, cells in enumerate(lower) if self._mostly_numbers(cells)]
        self.used = sum(map(any, lower))

    def top(self, header: bool | None) -> tuple[Row | None, int]:
        """The header, and the position of the first row of data. `header` is the user's word."""
        rows = self.rows
        if header is False:
            return None, 0
        plain = (i for i, row in enumerate(rows) if self._spans(row) and not self._is_wordy(row))
        first = next(plain, len(rows))
        at = first if self._is_known_header(first) else self._wordy_header(first, header)
        if at is None and first < len(rows) and (header or self._is_header(first)):
            at = first
        if at is not None:
            self._refuse(row for row in rows[:at] if self._has_many_numbers(row))
            return rows[at], at + 1
        # Without a header, only what cannot be a row of data is a title.
        start = next((i for i, row in enumerate(rows[:first]) if not self._is_title(row)), first)
        self._refuse(row for row in rows[start:first] if len(row.cells) != self.width)
        return None, start

    def counts_up(self, row: Row, start: int) -> bool:
        """Whether the numbers are 0, 1, 2 and so on, perhaps but for the labels at either end."""
        cells = [row.cells[j] for j in self.numeric]
        runs = (run for run in (cells, cells[:-1], cells[1:]) if len(run) >= _SHORTEST_RUN)
        return any(run == [str(i + start) for i in range(len(run))] for run in runs)

    def _columns(self, rows: Iterable[Row]) -> list[tuple[str, ...]]:
        return [*zip(*(row.cells for row in rows if len(row.cells) == self.width), strict=True)]

    def _mostly_numbers(self, cells: Iterable[str]) -> bool:
        kinds = [meant_as_number(cell) for cell in cells if cell not in self.missing]
        return 2 * sum(kinds) >= len(kinds) > 0

    def _kinds(self, row: Row) -> set[bool]:
        """True if the row has a number where numbers belong, and False if it has a word there."""
        cells = (row.cells[j] for j in self.numeric if j < len(row.cells))
        return {meant_as_number(cell) for cell in cells if cell not in self.missing}

    def _is_wordy(self, row: Row) -> bool:
        return self._kinds(row) == {False}

    def _spans(self, row: Row) -> bool:
        return len(row.cells) == self.width and 2 * row.filled > self.used

    def _is_title(self, row: Row) -> bool:
        lone = row.filled == 1 < self.width and not meant_as_number(row.cells[0])
        apart = len(row.cells) < self.width or self._is_wordy(row)
        return row.cells[0].startswith("#") or (lone and apart)

    def _has_many_numbers(self, row: Row) -> bool:
        return 2 * sum(map(meant_as_number, row.cells)) > max(row.filled, self.width / 2)

    def _is_known_header(self, at: int) -> bool:
        cells = self.rows[at].cells if at < len(self.rows) else []
        found = self.known_names & {*map(folded, cells)}
        return 2 * len(found) > len(self.known_names)

    def _wordy_header(self, first: int, header: bool | None) -> int | None:
        """The fullest of the rows of words above the first row of numbers."""
        rows = self.rows
        wordy = [i for i in range(first) if self._is_wordy(rows[i])]
        at = max(
            (i for i in wordy if self._spans(rows[i])), key=lambda i: rows[i].filled, default=None
        )
        if at is None:
            return None
        if at < wordy[-1]:
            other = rows[wordy[wordy.index(at) + 1]].line
            raise self.source.error(
                f"Lines {rows[at].line} and {other} both look like a header. Give the one that "
                f"does not name the columns to --skip-lines, as in --skip-lines {other}."
            )
        words, new, _ = self._words(at)
        if words and not new and not header:
            self._ambiguous(at, "has words where numbers belong, but its other words are data")
        return at

    def _is_header(self, at: int) -> bool:
        """Judge a row that has a number where numbers belong, or a table of words alone."""
        row, below = self.rows[at], self._columns(self.rows[at + 1 :])
        if not below:
            return not self.known_words and not any(map(meant_as_number, row.cells))
        if self.counts_up(row, 0) or self.counts_up(row, 1):
            fractional = any(re.search("[.,]", cell) for j in self.numeric for cell in below[j])
            if not (fractional and self.counts_up(row, 0)):
                self._ambiguous(at, "counts up as the names of columns do")
            return True
        if self._stands_apart(row, below):
            self._ambiguous(at, "rises as years do, and is far from the rows below")
        if False in self._kinds(row):
            return False  # the word is refused as a bad cell, with --header as one cure
        words, new, repeating = self._words(at)
        if not self.numeric and new == words:
            if not repeating:
                self._ambiguous(at, "is all words, like the rows below")
            return True
        if repeating and {*repeating} <= {*new}:
            self._ambiguous(at, f"has {quoted(row.cells[repeating[0]])}, which no later row has")
        return False

    def _stands_apart(self, row: Row, below: list[tuple[str, ...]]) -> bool:
        """Whether the row's numbers rise, and each is farther from its column than that is wide."""
        read = Notation(proven_decimal(cells[-1] for cells in below) or ".", grouped=True).number
        previous = -math.inf
        for j in self.numeric:
            own = read(row.cells[j])
            others = [x for x in map(read, below[j]) if x is not None]
            if own is None or own <= previous or len(others) < _FEWEST_ROWS:
                return False
            low, high, previous = min(others), max(others), own
            if 2 * low - high <= own <= 2 * high - low:
                return False
        return len(self.numeric) > 1

    def _words(self, at: int) -> tuple[list[int], list[int], list[int]]:
        """A row's columns of text; those whose word is not seen again; those whose words repeat."""
        cells = self.rows[at].cells
        below = self._columns(
            row for row in self.rows[at + 1 :] if not (self.numeric and row.cells == cells)
        )
        text = sorted({*range(len(below))} - {*self.numeric})
        words = [j for j in text if cells[j] not in self.missing]
        new = [j for j in words if cells[j] not in below[j] and cells[j] not in self.known_words]
        repeating = [j for j in words if 2 * len({*below[j]}) <= len(below[j]) >= _FEWEST_ROWS]
        return words, new, repeating

    def _refuse(self, rows: Iterable[Row]) -> None:
        for row in rows:
            raise self.source.error(
                f"This line has {counted(len(row.cells), 'cell')} and is not like the "
                f"{self.width} columns below it. Mend it, or pass --skip-lines {row.line}.",
                row.line,
            )

    def _ambiguous(self, at: int, why: str) -> NoReturn:
        cause = f"This row may be a header or data: it {why}. Pass --header or --no-header."
        raise self.source.error(cause, self.rows[at].line)

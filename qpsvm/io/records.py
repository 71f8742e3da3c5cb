"""The rows of a CSV file as lists of cells, with the lines that they are on."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

from qpsvm.io.source import Source


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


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


def lower_half(rows: list[Row]) -> list[Row]:
    """Rows that are data, whatever stands above the table."""
    return rows[len(rows) // 2 :]

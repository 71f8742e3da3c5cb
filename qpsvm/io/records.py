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
            if cells and cells[-1].endswith("\n") and _is_open(source, reader.line_num):
                raise source.error(
                    "A quote is left open, and takes in the rest of the file.", first
                )
            yield first, reader.line_num, cells
            first = reader.line_num + 1
    except csv.Error:
        cause = "A cell is far too long. Is a quote left open, or the --separator another?"
        raise source.error(cause, first) from None


def _is_open(source: Source, line: int) -> bool:
    """Whether a quoted cell that reaches this line was ended by the end of the file."""
    return line == source.line_count and not source.data.rstrip().endswith(b'\n"')


def lower_half(rows: list[Row]) -> list[Row]:
    """Rows that are data, whatever stands above the table."""
    return rows[len(rows) // 2 :]

"""A CSV or TSV file as columns of numbers or of words, with the line of each row."""

import io
import warnings
from array import array
from collections.abc import Collection
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qpsvm.arrays import Floats, Indices
from qpsvm.errors import InputError
from qpsvm.io.cells import counted, quoted
from qpsvm.io.layout import Layout
from qpsvm.io.notation import LARGEST, Notation, marks_of, proven_decimal, tidy
from qpsvm.io.records import records
from qpsvm.io.schema import column_title
from qpsvm.io.source import Source


class Words(NamedTuple):
    """A column of text. A missing value is the empty word."""

    distinct: list[str]  # in order of first appearance
    codes: Indices


class Table:
    """The cells of a file. Those of the columns in `as_text` can be had as they are written."""

    def __init__(
        self,
        source: Source,
        layout: Layout,
        as_text: Collection[int],
        decimal: str | None,
        usual_decimal: str | None = None,
    ) -> None:
        self.source, self.layout, self.notes = source, layout, [*layout.notes]
        numeric = sorted({*layout.numeric} - {*as_text})
        self.notation = self._notation(numeric, decimal, usual_decimal)
        self.lines, body = self._scan()
        everything = range(len(layout.names))
        self._cells = self._parse(body, everything, {*everything} - {*numeric})
        if unread := [j for j in numeric if self._cells[j].dtype.kind not in "if"]:
            self._cells |= self._parse(body, unread, unread)
        self._words: dict[int, Words] = {}

    def title(self, column: int) -> str:
        return column_title(self.layout.names, column)

    def error(self, cause: str, column: int | None = None, row: Any = None) -> InputError:
        line = None if row is None else self.lines[row]
        return self.source.error(cause, line, None if column is None else self.title(column))

    def _notation(self, numeric: list[int], given: str | None, usual: str | None) -> Notation:
        if given not in (None, ".", ","):
            raise InputError(f'--decimal takes "." or ",", not {quoted(given)}.')
        rows = [row for row in self.layout.sample if len(row.cells) == len(self.layout.names)]
        if decimal := given or proven_decimal(
            r.cells[j] for r in rows for j in self.layout.numeric
        ):
            return Notation(decimal, grouped=True)
        # Where semicolons part the cells, a point is as likely to group thousands as not.
        doubtful = ",." if self.layout.separator == ";" and usual != "." else ","
        for row in rows:
            for j in numeric:
                if marks_of(cell := row.cells[j]) and any(mark in cell for mark in doubtful):
                    if usual == "," and self.layout.separator != ",":
                        return Notation(usual, grouped=False)
                    raise self.source.error(
                        f"The mark in {quoted(cell)} may be a decimal mark or may group thousands. "
                        'Name the decimal mark: --decimal "." or --decimal ",".',
                        row.line,
                        self.title(j),
                    )
        return Notation(".", grouped=False)

    def _scan(self) -> tuple[Any, bytes]:
        """Each row's line, and the rows' text. pandas alone would pad a short row silently."""
        layout, source = self.layout, self.source
        width, start = len(layout.names), layout.sample[0].line
        header = layout.header.cells if layout.header else None
        lines, empty = array("q"), []
        wanted = np.ones(source.line_count, np.bool_)
        wanted[: start - 1] = False
        for first, last, cells in records(source, layout.separator):
            if first < start:
                continue
            if not (cells and cells[0].strip()) and not "".join(cells).strip():
                wanted[first - 1 : last] = False
                empty.append(first)
                continue
            if last > first and any(
                c.count(layout.separator) >= width - 1 for c in cells if "\n" in c
            ):
                raise source.error(
                    f"A quote is left open, and takes in the rows to line {last}.", first
                )
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise source.error(
                    f"This row has {counted(len(cells), 'cell')}, and the table has {width}. "
                    f"Mend it, or pass --skip-lines {first}.",
                    first,
                )
            if cells == header:
                raise source.error(f"The header is here again. Pass --skip-lines {first}.", first)
            lines.append(first)
        if inner := [line for line in empty if line < lines[-1]]:
            self.notes.append(
                f"Passed over {counted(len(inner), 'line')} with no row, from line {inner[0]}."
            )
        body = io.BytesIO()
        body.writelines(compress(io.BytesIO(source.data), wanted.tolist()))
        return lines, body.getvalue()

    def _parse(self, body: bytes, columns: Any, as_text: Collection[int]) -> dict[int, Any]:
        missing = sorted(self.layout.missing)
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame = pd.read_csv(
                    io.BytesIO(body),
                    sep=self.layout.separator,
                    decimal=self.notation.decimal,
                    skipinitialspace=True,
                    header=None,
                    index_col=False,
                    usecols=columns,
                    dtype=dict.fromkeys(as_text, object),
                    keep_default_na=False,
                    na_values={j: missing for j in columns if j not in as_text},
                    engine="c",
                )
        except (pd.errors.ParserError, OverflowError) as error:
            raise self.error(f"Is a quote left open, or a number too long? {error}") from None
        if len(frame) != len(self.lines):
            raise self.error("Its quotes leave it unclear where the rows end.")
        return {j: cells.to_numpy() for j, cells in frame.items()}

    def is_text(self, column: int) -> bool:
        return self._cells[column].dtype.kind == "O"

    def words(self, column: int) -> Words:
        if column not in self._words:
            codes, written = pd.factorize(self._cells[column])
            tidied = [
                "" if (word := tidy(cell)) in self.layout.missing else word for cell in written
            ]
            merged, distinct = pd.factorize(np.array(tidied, dtype=object))
            self._words[column] = Words(distinct.tolist(), merged[codes])
        return self._words[column]

    def numbers(self, column: int, cure: str = "") -> Floats:
        """The column as numbers, with NaN where one is missing. Anything else is refused."""
        if self.is_text(column):
            distinct, codes = self.words(column)
            read = [self.notation.number(word) if word else np.nan for word in distinct]
            if None in read:
                bad = read.index(None)
                raise self._not_a_number(distinct[bad], column, (codes == bad).argmax(), cure)
            values = np.array(read)[codes]
            for word, number in zip(distinct, read, strict=True):
                if self.notation.group in word and self.notation.decimal not in word:
                    self.notes.append(
                        f"Read {quoted(word)} in {self.title(column)} as {number:.15g}."
                    )
                    break
        else:
            values = self._cells[column].astype(np.float64, copy=False)
        if (huge := np.abs(values) > LARGEST).any():
            cause = f"{values[huge.argmax()]:g} is too large. Mend it, or empty the cell."
            raise self.error(cause, column, huge.argmax())
        return values

    def _not_a_number(self, cell: str, column: int, row: Any, cure: str) -> InputError:
        if marks := marks_of(cell):
            cause = f'is not a number where the decimal mark is "{self.notation.decimal}". '
            cure = f'Mend it, or pass --decimal "{marks[0]}".'
        elif row == 0:
            cause = "is not a number. "
            header = "" if self.layout.header else "--header if this row names the columns, or "
            cure = (
                f"Mend it, or pass {header}--skip-lines {self.lines[0]} if it is not data. {cure}"
            )
        else:
            cause = "is not a number. "
            cure = f"Mend it, or pass it to --missing if it marks a missing value. {cure}"
        return self.error(f"{quoted(cell)} {cause}{cure}".strip(), column, row)

"""What a cell's text means: a number, a missing value or a word."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

LARGEST = 1e150  # sums of squares of anything greater overflow
MISSING = ("?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null")


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    """A number with this decimal mark. Its thousands may be grouped."""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+)"
    return re.compile(
        rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    )


_NUMBER = {".": _pattern(".", ",' "), ",": _pattern(",", ".' ")}
# What was meant as a number, though it may not be readable as one: $5, 12%, (3), 4-, <0.1, inf.
_MEANT = re.compile(
    r"[-+(<>~$€£¥ ]{0,4}[.,]?\d[\d.,' ]*(?:[eE][+-]?\d+)?[-)%$€£¥ ]{0,4}|[+-]?inf(?:inity)?",
    re.IGNORECASE,
)


def tidy(cell: str) -> str:
    """A cell without the spaces around it, and with one spelling of each accent."""
    return unicodedata.normalize("NFC", cell.strip())


def folded(text: str) -> str:
    """What is left of a name or a category when the ways of typing it are set aside."""
    if (number := Notation(".", grouped=False).number(text)) is not None:
        return repr(number)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def _plain(cell: str) -> str:
    if cell.isascii():
        return cell
    # NFKC would also turn 10² into 102.
    return "".join(
        unicodedata.normalize("NFKC", c) if not c.isnumeric() or c.isdecimal() else c for c in cell
    ).replace("−", "-")


def meant_as_number(cell: str) -> bool:
    return _MEANT.fullmatch(_plain(cell)) is not None


def marks_of(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number: both, for 12 and for 1,234."""
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(_plain(cell))]


@dataclass(frozen=True)
class Notation:
    """How a file writes its numbers."""

    decimal: str
    grouped: bool  # the decimal mark is certain, so the other mark can only group thousands

    @property
    def group(self) -> str:
        return "," if self.decimal == "." else "."

    def number(self, cell: str) -> float | None:
        cell = _plain(cell)
        if not _NUMBER[self.decimal].fullmatch(cell) or (self.group in cell and not self.grouped):
            return None
        return float(re.sub(f"[{self.group}' ]", "", cell).replace(",", "."))


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark that most cells need, if any needs one."""
    needed = [marks[0] for cell in cells if len(marks := marks_of(cell)) == 1]
    return max(".,", key=needed.count) if needed else None

"""What each column of a training table is: numbers, categories, or nothing to learn from."""

import re
from collections.abc import Collection

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.io.cells import quoted
from qpsvm.io.notation import folded, meant_as_number
from qpsvm.io.table import Table

MAX_CATEGORIES = 5_000  # of one column; a list of countries has 250, and one of airports 4,000
_FEW = 20  # so many distinct words can be categories, however few the rows
_FEWEST_COUNTED = 5  # a shorter run of 1, 2, 3 can be chance
_NO_CHANCE = 20  # distinct whole numbers are identifiers if chance would give so many equal pairs
_IDENTIFIER = re.compile(
    r"(?i:|#|no\.?|nr\.?|index|idx|row|row.?(num|number|no|id)|unnamed: \d+|id|.*[\W_]id)"
    r"|.*[a-z]I[Dd]"
)
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?[^\d\s]{1,8}")
_LABELS = re.compile(r"labels?|class|target|outcome|response|diagnosis|survived", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)


def option_for(table: Table, option: str, column: int) -> str:
    name = table.layout.names[column]
    return f"{option} {name if name.isidentifier() else column + 1}"


def holds_numbers(table: Table, column: int) -> bool:
    """Whether the column was meant as numbers, so that a word in it is a bad cell."""
    if not table.is_text(column):
        return True
    distinct, codes = table.words(column)
    present = np.array([bool(word) for word in distinct])
    numbers = np.array([meant_as_number(word) for word in distinct])
    if len(distinct) > min(_FEW, len(codes) / 2):  # 12 kg, 13 kg and so on are measurements
        numbers |= [_WITH_UNIT.fullmatch(word) is not None for word in distinct]
    return 2 * numbers[codes].sum() >= present[codes].sum() or 2 * numbers.sum() > present.sum()


def check_spelling(table: Table, column: int) -> None:
    """Refuse "yes" beside "Yes": to join them and to keep them apart are both guesses."""
    distinct, codes = table.words(column)
    seen: dict[str, int] = {}
    for code, word in enumerate(distinct):
        if (other := seen.setdefault(folded(word), code)) != code and word and distinct[other]:
            raise table.error(
                f"{quoted(word)} is nearly {quoted(distinct[other])} of line "
                f"{table.lines[(codes == other).argmax()]}. Write them alike or, if they differ, "
                f"pass {option_for(table, '--categorical', column)}.",
                column,
                (codes == code).argmax(),
            )


def why_not_numbers(table: Table, column: int, values: Floats) -> str | None:
    """Why a column of numbers is no feature, if it is none."""
    name, n = table.layout.names[column], len(values)
    if not (values == np.rint(values)).all():
        return None
    named = table.layout.header is not None and _IDENTIFIER.fullmatch(name) is not None
    if name.lower() == "id":
        return "is an identifier"
    span = np.ptp(values) + 1
    if span < n or len(np.unique(values)) < n:
        return None
    counts = span == n >= _FEWEST_COUNTED
    if (counts and values.min() in (0, 1)) or (named and n > 1):
        return "numbers the rows"
    rises = not name and n >= _FEW and (np.diff(values) > 0).all()
    if column == 0 and (counts or rises or n * n / (2 * span) > _NO_CHANCE):
        return "looks like row numbers"
    return None


def why_not_categories(table: Table, column: int) -> str | None:
    """Why a column of text is no feature, if it is none."""
    distinct, codes = table.words(column)
    present = len(codes) - (np.count_nonzero(codes == distinct.index("")) if "" in distinct else 0)
    if len(distinct) == len(codes) >= _FEWEST_COUNTED or _FEW < len(distinct) > present / 2:
        return "has other text in most rows"
    return None


def categories_of(table: Table, column: int) -> list[str]:
    distinct = table.words(column).distinct
    if len(distinct) > MAX_CATEGORIES:
        raise table.error(
            f"There are {len(distinct):,} categories, and the limit is {MAX_CATEGORIES:,}. "
            f"Pass {option_for(table, '--ignore', column)}.",
            column,
        )
    return sorted(distinct)


def check_last_is_target(table: Table, last: int, features: Collection[int]) -> None:
    """Speak up where the header says that the labels are not in the last column."""
    names = table.layout.names
    rivals = [j for j in features if _LABELS.fullmatch(names[j])]
    if _IDENTIFIER.fullmatch(names[last]) and names[last]:
        raise table.error("The last column is an identifier. Name the labels with --target.", last)
    if rivals and not _LABELS.fullmatch(names[last]):
        table.notes.append(
            f"The labels are taken from the last column, {quoted(names[last])}. If they are in "
            f"{table.title(rivals[0])}, pass {option_for(table, '--target', rivals[0])}."
        )


def check_no_total(table: Table, columns: Collection[int]) -> None:
    """Refuse a last row that sums up the others."""
    if (n := len(table.lines)) < 3:
        return
    sums, named = [], False
    for j in columns:
        if table.is_text(j):
            distinct, codes = table.words(j)
            alone = np.count_nonzero(codes == codes[-1]) == 1
            named |= alone and _TOTAL.fullmatch(distinct[codes[-1]]) is not None
        elif np.count_nonzero(above := np.nan_to_num((values := table.numbers(j))[:-1])) > 2:
            sums.append(bool(values[-1] != 0 and np.isclose(values[-1], above.sum(), 1e-4, 0)))
    if named or (sum(sums) >= 2 and 2 * sum(sums) > len(sums)):
        cause = f"This row sums up the others. Pass --skip-lines {table.lines[-1]}."
        raise table.error(cause, row=n - 1)

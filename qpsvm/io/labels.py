"""The label column: classes in the user's own spelling, or the numbers of a regression."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.errors import InputError
from qpsvm.io.cells import quoted
from qpsvm.io.columns import check_spelling, holds_numbers, option_for
from qpsvm.io.table import Table

MAX_CLASSES = 1_000  # which is half a million pairs of classes, each a problem to solve
_MANY_CLASSES = 20  # more whole numbers than this are more often a quantity than classes
_EXACT = 2**53  # float64 tells whole numbers apart up to here
_REGRESSION = "To predict a quantity, use regression: --model svr."

Refusal = Callable[[str, Any], InputError]  # makes the error for a cause and a row, or None


def whole_labels(values: Floats, refuse: Refusal) -> Any:
    """Numbers as classes."""
    if (fractional := values != np.rint(values)).any():
        row = fractional.argmax()
        raise refuse(f"The label {values[row]:.15g} is not a class. {_REGRESSION}", row)
    if (long := np.abs(values) >= _EXACT).any():
        raise refuse(
            "The label has too many digits for a number. Put a letter before each.", long.argmax()
        )
    return values.astype(np.int64)


def check_classes(y: Any, refuse: Refusal) -> list[str]:
    """Refuse what cannot be learnt, and return hints."""
    classes, numbers = np.unique(y), y.dtype.kind == "i"
    cure = _REGRESSION if numbers else "Name the right column with --target."
    if len(classes) == 1:
        cause = f"Every label is {quoted(classes[0])}, and a classifier needs two classes."
        raise refuse(f"{cause} See --target, or --model one-class.", None)
    if len(classes) > MAX_CLASSES:
        raise refuse(
            f"There are {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. {cure}", None
        )
    if len(classes) == len(y) > _MANY_CLASSES:
        raise refuse(f"Each row has a label of its own, so there are no classes. {cure}", None)
    if len(classes) > _MANY_CLASSES and numbers:
        return [f"The labels are {len(classes)} whole numbers, taken as classes. {cure}"]
    return []


def refusal(table: Table, column: int, more: str = "") -> Refusal:
    return lambda cause, row: table.error(f"{cause} {more}".strip(), column, row)


def table_labels(
    table: Table, column: int, task: str, verbatim: bool
) -> tuple[Any, dict[str, str]]:
    """Each row's label, and how the file spells the whole numbers among them."""
    if task == "regression":
        if not holds_numbers(table, column):
            cause = (
                "These labels are words, and a regression needs numbers. See --model and --target."
            )
            raise table.error(cause, column)
        y = table.numbers(column)
        _check_present(table, column, np.isnan(y))
        return y, {}
    distinct, codes = table.words(column)
    _check_present(table, column, np.array([not word for word in distinct])[codes])
    if verbatim or not holds_numbers(table, column):
        if not verbatim:
            check_spelling(table, column)
        return np.array(distinct, dtype=object)[codes], {}
    cure = f"If the labels are words, pass {option_for(table, '--categorical', column)}."
    y = whole_labels(table.numbers(column, cure), refusal(table, column, "See also --target."))
    _, firsts = np.unique(y, return_index=True)
    spelling = {str(y[row]): distinct[codes[row]] for row in firsts[: MAX_CLASSES + 1]}
    return y, {number: word for number, word in spelling.items() if number != word}


def _check_present(table: Table, column: int, absent: Any) -> None:
    if absent.all():
        raise table.error("There are no labels here. Name their column with --target.", column)
    if absent.any():
        first, count = absent.argmax(), absent.sum()
        others = f", as in {count - 1:,} more of the rows" if count > 1 else ""
        raise table.error(
            f"The label is missing{others}. Fill it in, or pass --skip-lines {table.lines[first]}. "
            'If a word such as NA is a label, pass --missing "".',
            column,
            first,
        )

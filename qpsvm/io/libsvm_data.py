"""Data in LIBSVM's format: a label, then index:value for each feature that is not zero."""

import io
import re
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_svmlight_file

from qpsvm.arrays import Floats, Matrix
from qpsvm.errors import InputError
from qpsvm.io.cells import quoted
from qpsvm.io.notation import LARGEST
from qpsvm.io.source import Source

MAX_INDEX = 60_000_000  # the widest sets of LIBSVM's own collection have 55 million features
_LOOKED_AT = 200  # rows from which the format is told
_PAIRS = re.compile(rb"\s*(?:[^\s:;]+\s+)?(?:qid:\S+\s+)?\d+:[^\s:;]+(?:\s+\d+:|\s*$)")
_PAIR = re.compile(r"(\d+):(.+)")


class Rows(NamedTuple):
    X: Matrix  # column 0 is `first_index`
    y: Floats | None
    first_index: int


def _rows(source: Source) -> Any:
    """Each row's line and text, without its comment."""
    lines = (line.partition(b"#")[0] for line in io.BytesIO(source.data))
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def is_libsvm(source: Source) -> bool:
    """Whether most rows have pairs. A row of zeros has a label alone, and says nothing."""
    rows = (line for _, line in _rows(source) if not re.fullmatch(rb"\s*[+-]?[\d.]+\s*", line))
    found = [bool(_PAIRS.match(line)) for line in islice(rows, _LOOKED_AT)]
    return 2 * sum(found) >= len(found) > 0


def error_at(source: Source, row: int, cause: str) -> InputError:
    return source.error(cause, next(islice(_rows(source), row, None))[0])


def read_libsvm(source: Source, zero_based: bool | None) -> Rows:
    """Indices start at 0 if one is 0, and otherwise at 1, unless `zero_based` says which."""
    labelled = b":" not in next(_rows(source))[1].split()[0]
    data = (
        source.data
        if labelled
        else b"".join(b"0 " + row.rstrip() + b"\n" for _, row in _rows(source))
    )
    try:
        X, y = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise _first_fault(source, labelled) or source.error(f"{error}.") from None
    if X.shape[1] > MAX_INDEX + 1 or not all((np.abs(v) <= LARGEST).all() for v in (X.data, y)):
        raise _first_fault(source, labelled) or source.error("A number is too large.")
    zeros = np.flatnonzero(X.indices == 0)
    if zero_based is False and len(zeros):
        row = np.searchsorted(X.indptr, zeros[0], side="right") - 1
        cause = "Indices should start at 1, but here is a 0. If they start at 0, pass --zero-based."
        raise error_at(source, int(row), cause)
    first_index = 0 if zero_based or len(zeros) else 1
    X = X[:, first_index:]
    X.eliminate_zeros()
    return Rows(X, y if labelled else None, first_index)


def _first_fault(source: Source, labelled: bool) -> InputError | None:
    """scikit-learn's reader says that a file is wrong, but not where."""
    for line, row in _rows(source):
        if cause := _fault(row.decode().split(), labelled):
            return source.error(f"{cause} Mend it, or pass --skip-lines {line}.", line)
    return None


def _fault(words: list[str], labelled: bool) -> str | None:
    if labelled and not _finite(label := words.pop(0)):
        return f"The label {quoted(label)} is not a number."
    previous = -1
    for word in words[1:] if words and words[0].startswith("qid:") else words:
        if not (pair := _PAIR.fullmatch(word)) or not _finite(pair[2]):
            return f"{quoted(word)} is not an index, a colon and a number under {LARGEST:g}."
        if (index := float(pair[1])) > MAX_INDEX:
            return f"The index in {quoted(word)} is past the limit of {MAX_INDEX:,}."
        if index <= previous:
            return f"The indices must rise, but {index:.0f} comes after {previous}."
        previous = int(index)
    return None


def _finite(text: str) -> bool:
    try:
        return text.isascii() and abs(float(text)) <= LARGEST
    except ValueError:
        return False

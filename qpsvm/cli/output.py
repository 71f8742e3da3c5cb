"""Results go to standard output, and messages to standard error."""

import errno
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qpsvm.errors import InputError
from qpsvm.io.cells import printable


def say(*messages: str) -> None:
    """Write a line for each message to standard error."""
    for message in messages:
        print(printable(message), file=sys.stderr)


def note(notes: Iterable[str]) -> None:
    say(*(f"note: {text}" for text in notes))


def fields(named: Mapping[str, str]) -> list[str]:
    """A line for each name and its text, with the texts aligned."""
    return [f"{name:<17}{text}" for name, text in named.items()]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned columns: the first to the left, the others to the right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for first, *others in cells:
        padded = (" " * (w - cell_len(c)) + c for c, w in zip(others, widths[1:], strict=True))
        lines.append("  ".join([first + " " * (widths[0] - cell_len(first)), *padded]).rstrip())
    return lines


def show(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def show_json(report: Any) -> None:
    """Strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_plain(report), indent=2, ensure_ascii=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def check_output(path: Path | None, *others: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or is one of the other files."""
    if path is None:
        return
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "This is a folder, not a file", str(path))
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(path.parent))
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    for other in filter(None, others):
        exist = path.exists() and other.exists()
        if path.samefile(other) if exist else path.resolve() == other.resolve():
            raise InputError(f"Writing {path} would overwrite {other}. Choose another name.")

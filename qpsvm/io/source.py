"""A user's data file as text, and the options that say how to read it."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from qpsvm import memory
from qpsvm.errors import InputError
from qpsvm.io.cells import counted, quoted

_CHUNK = 2**24  # characters that are read between two looks at the memory left
_COPIES = 4  # reading takes about this many times the size of the text
_NOT_TEXT = (
    "If it is text, name its encoding with --encoding (cp1252, utf-16); if not, save it as CSV."
)


@dataclass(frozen=True)
class ReadOptions:
    """The command's options of the same names. None leaves the choice to the reader."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_lines: str | None = None
    missing: Sequence[str] | None = None
    zero_based: bool | None = None
    target: str | None = None
    ignore: Sequence[str] | None = None
    keep: Sequence[str] | None = None
    categorical: Sequence[str] | None = None


@dataclass(frozen=True)
class Source:
    """A file's text in UTF-8, with \\n for each line end. Skipped lines are there, but empty."""

    name: str
    data: bytes

    @cached_property
    def line_count(self) -> int:
        return self.data.count(b"\n") + (not self.data.endswith(b"\n"))

    def lines(self) -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="\n")

    def error(self, cause: str, line: int | None = None, column: str | None = None) -> InputError:
        place = [self.name, f"line {line}" if line else None, column]
        return InputError(f"{', '.join(filter(None, place))}: {cause}")


def read_source(path: Path, options: ReadOptions) -> Source:
    """Read the file once, so that a pipe serves as well as a file."""
    name = "standard input" if str(path) == "-" else str(path)
    buffer = io.BytesIO()
    try:
        with _open(path) as raw, io.TextIOWrapper(raw, options.encoding) as text:
            while chunk := text.read(_CHUNK):
                buffer.write(chunk.encode())
                memory.require(_COPIES * buffer.tell(), f"Reading {name}", "Use fewer rows.")
    except LookupError:
        raise InputError(f"--encoding {options.encoding} is not a known encoding.") from None
    except UnicodeError:
        raise InputError(f"{name}: This is not {options.encoding} text. {_NOT_TEXT}") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "filename", None):
            raise
        raise InputError(
            f"{name}: The file is damaged, or is not what its name says: {error}."
        ) from None
    data = buffer.getvalue().removeprefix("\ufeff".encode())
    if options.separator == "space":  # columns that are lined up often have tabs too
        data = data.replace(b"\t", b" ")
    source = Source(name, _blanked(data, options.skip_lines) if options.skip_lines else data)
    if (nul := source.data.find(0)) >= 0:
        line = source.data.count(b"\n", 0, nul) + 1
        raise source.error(f"There is a NUL character, which text does not have. {_NOT_TEXT}", line)
    if not source.data or source.data.isspace():
        raise source.error("The file is empty.")
    return source


def _open(path: Path) -> Any:
    if str(path) == "-":
        return sys.stdin.buffer
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _unzip}
    return openers.get(path.suffix.lower(), open)(path, "rb")


def _unzip(path: Path, _mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds a folder of its own to each archive.
        names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(names) != 1:
            raise InputError(f"{path}: The archive has {counted(len(names), 'file')}. Unpack one.")
        try:
            return archive.open(names[0])
        except RuntimeError:  # a password, or an unknown kind of compression
            raise InputError(f"{path}: This archive cannot be opened. Unpack it first.") from None


def _blanked(data: bytes, ranges: str) -> bytes:
    lines = data.split(b"\n")
    for part in ranges.split(","):
        found = re.fullmatch(r"\s*(\d{1,12})(?:-(\d{1,12}))?\s*", part)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 1 <= first <= min(last, len(lines)):
            raise InputError(
                f"--skip-lines takes the numbers of lines in the file, such as 1-3,250, "
                f"not {quoted(part)}."
            )
        lines[first - 1 : last] = [b""] * len(lines[first - 1 : last])
    return b"\n".join(lines)

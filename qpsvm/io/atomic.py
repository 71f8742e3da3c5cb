"""Write a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal


@contextmanager
def atomic_write(path: str | os.PathLike[str], mode: Literal["w", "wb"] = "w") -> Iterator[IO[Any]]:
    """Like `open`, but `path` is replaced only when the block ends without an error.

    Text is UTF-8, with its line ends as written. A link stays a link, and a file keeps its
    permissions. A pipe or a device has nothing to keep, and is written directly.
    """
    text: dict[str, Any] = {"encoding": "utf-8", "newline": ""} if mode == "w" else {}
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, mode, **text) as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".qpsvm-{secrets.token_hex(8)}.part")
    try:
        with open(draft, mode.replace("w", "x"), **text) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename == str(draft):  # the user knows nothing of the draft
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()

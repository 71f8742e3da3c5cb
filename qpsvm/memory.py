"""Refuse a job that would not fit, before it takes the machine down."""

from pathlib import Path

import psutil

from qpsvm.errors import TooLargeError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 64 * 2**20  # below this, asking the system costs more than it protects


def available() -> int:
    """The bytes that this process can still take. A container's limit counts."""
    room = psutil.virtual_memory().available
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            room = min(room, int(limit) - psutil.Process().memory_info().rss)
    return max(room, 0)


def affordable(size: float) -> float:
    """As much of a cache of `size` bytes as leaves half of the available memory to the rest."""
    return size if size <= _ALWAYS_FITS else min(size, available() / 2)


def require(size: float, what: str, cure: str = 'The "smo" backend needs no such matrix.') -> None:
    """Raise `TooLargeError` unless `size` bytes are available for `what`."""
    if size > _ALWAYS_FITS and size > (room := available()):
        raise TooLargeError(
            f"{what} needs {size / 1e9:,.1f} GB of memory, and {room / 1e9:,.1f} GB is available. "
            + cure
        )

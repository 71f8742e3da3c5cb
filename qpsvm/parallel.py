"""Threads: one pool that survives `fork`, keeps to the caller's limits and answers Ctrl-C."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Output = TypeVar("Output")

_limit: ContextVar[int | None] = ContextVar("thread limit", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be found too)

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return sorted(libraries, key=lambda library: "numpy" not in library.filepath)


@cache
def _cores() -> int:
    import joblib  # it knows a container's quota and the process's affinity

    return joblib.cpu_count()


class _Process:
    """What a process shares between its threads. A forked child starts afresh."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(os.cpu_count(), "qpsvm")
        self.lock = threading.Lock()
        self.holders = 0
        self.blas_threads: list[int] = []  # as the caller had set them, while they are held at 1

    def hold_blas(self) -> None:
        with self.lock:
            if self.holders == 0:
                self.blas_threads = [library.num_threads for library in _blas_libraries()]
                self._set_blas([1] * len(self.blas_threads))
            self.holders += 1

    def release_blas(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                self._set_blas(self.blas_threads)

    def _set_blas(self, counts: list[int]) -> None:
        if max(self.blas_threads, default=1) > 1:
            for library, count in zip(_blas_libraries(), counts, strict=True):
                library.set_num_threads(count)

    def allowed(self) -> int:
        """joblib, threadpoolctl and OMP_NUM_THREADS all state their limit by limiting BLAS."""
        with self.lock:
            held = self.holders > 0
            counts = self.blas_threads if held else [b.num_threads for b in _blas_libraries()]
        # NumPy's decides. Starting a Dask cluster sets a limit for its workers that a library
        # loaded later would take for our own.
        return min([_cores(), *counts[:1]])

    def after_fork(self) -> None:
        if self.holders:
            self._set_blas(self.blas_threads)
        _Process.__init__(self)


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.after_fork)


def thread_count() -> int:
    """How many threads the current job may use."""
    limit = _limit.get()
    if limit is not None and limit > 0:
        return limit
    return max(1, _process.allowed() + 1 + (limit or -1))


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads inside: -1 is all that are allowed, -2 all but one, None no change."""
    token = _limit.set(_limit.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its idle workers spin, on the cores that our own need."""
    if _abandoned.get() is not None:  # inside `run_all`, which holds it already
        yield
        return
    _process.hold_blas()
    try:
        yield
    finally:
        _process.release_blas()


def checkpoint() -> None:
    """Long loops call this, since Ctrl-C reaches the main thread only."""
    abandoned = _abandoned.get()
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def run_all(task: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """`[task(item) for item in items]` on all threads. Calls nested inside run serially."""
    workers = min(thread_count(), len(items)) if len(items) > 1 else 1
    if workers == 1:
        with serial_blas():
            return [_checked(task, item) for item in items]
    outputs: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    queue = iter(range(len(items)))
    abandoned = threading.Event()

    def drain() -> None:
        token = _abandoned.set(abandoned)
        try:
            with threads(1):
                for i in queue:
                    outputs[i] = _checked(task, items[i])
        except BaseException as error:
            errors.append(error)
            abandoned.set()
        finally:
            _abandoned.reset(token)

    with serial_blas():
        helpers = [_process.pool.submit(drain) for _ in range(workers - 1)]
        try:
            drain()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        finally:
            abandoned.set()
    if errors:
        raise next((e for e in errors if isinstance(e, KeyboardInterrupt)), errors[0])
    return outputs


def slices(length: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


def run_parts(task: Callable[[slice], object], parts: list[slice]) -> None:
    """`run_all` for a task that needs no BLAS."""
    if len(parts) == 1:  # the usual case on small problems, where every microsecond shows
        task(parts[0])
    else:
        run_all(task, parts)


def _checked(task: Callable[[Item], Output], item: Item) -> Output:
    checkpoint()
    return task(item)

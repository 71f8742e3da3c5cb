"""A process that runs jobs, and is killed when one of them hangs or takes too much memory.

It is a plain subprocess that is sent its work by cloudpickle. So, unlike with `multiprocessing`,
the caller's script is never imported again, and what a notebook defines can be sent too.
"""

import ctypes
import faulthandler
import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import cloudpickle
import psutil

from qpsvm import memory

LOADING = 600.0  # seconds for imports and compilation, which no solver's time limit has to cover
_POLL = 0.005  # seconds between looks at the memory; a process can touch about 5 MB in that time
_LIBRARIES = 1e9  # bytes that imports and compilation may take beyond the user's limit
_EXIT = 5.0  # seconds for a process that has closed its output to end
_HOARD = 32e6  # bytes kept from a job, which could hide as much of the next job's memory
_MEMORY_SHARE = 0.9  # of what is available, so that the system's own killer never has to choose
_THREAD_LIMITS = (  # OpenMP, each BLAS (which our own threads follow), and Clarabel's Rust
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "RAYON_NUM_THREADS"),
)
_SILENCE = object()
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Lost(Exception):
    """The worker died or had to be killed. `status` is time_limit, out_of_memory or crashed."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class _Allow(NamedTuple):
    seconds: float


class _Pause(NamedTuple):
    begins: bool


class _Baseline(NamedTuple):
    resident: int


class Peak(NamedTuple):
    """The parent turns a job's `report_memory` into this."""

    size: int = 0


class _Done(NamedTuple):
    resident: int


class Channel:
    """A job's line to the parent."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock = stream, threading.Lock()

    def send(self, message: Any) -> None:
        with self._lock:
            self._stream.write(cloudpickle.dumps(message))
            self._stream.flush()

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """Ask to be killed if the block takes longer than this."""
        # Should the parent be gone, this ends the worker all the same. It needs no GIL.
        faulthandler.dump_traceback_later(seconds + LOADING, exit=True)
        self.send(_Allow(seconds))
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            self.send(_Allow(LOADING))

    def pause(self, begins: bool) -> None:
        """The time and the memory taken during a pause do not count."""
        self.send(_Pause(begins))

    def measure_memory(self) -> None:
        """Count memory from here, for `report_memory` and for the limit."""
        self.send(_Baseline(_settled_memory()))

    def report_memory(self) -> None:
        self.send(Peak())


def _settled_memory() -> int:
    gc.collect()
    if sys.platform == "linux":  # glibc keeps freed memory, which a later job would use unseen
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    return psutil.Process().memory_info().rss


def serve() -> None:
    """The worker's main loop. It ends when the parent closes its input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, by killing us
    jobs, channel = os.fdopen(os.dup(0), "rb"), Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a solver prints goes to the log
    channel.send(os.getpid())  # on Windows, the parent has only a launcher's
    while jobs.peek(1):
        pickle.load(jobs)(channel)
        channel.send(_Done(_settled_memory()))


class Worker:
    """The parent's side. A process is reused until it is lost or hoards memory."""

    def __init__(self, threads: int, memory_limit: float | None = None) -> None:
        self.threads, self.memory_limit = threads, memory_limit
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def run(self, job: Callable[[Channel], None]) -> Iterator[Any]:
        """Call `job(channel)` in the worker, and yield what it sends. Raises `Lost`."""
        try:
            child = self._child or self._start()
            assert child.stdin is not None
            with suppress(OSError):  # a worker that has died is reported by `_watch`
                cloudpickle.dump(job, child.stdin)
                child.stdin.flush()
            yield from self._watch(child)
        except BaseException:
            self._stop()
            raise

    def _start(self) -> "subprocess.Popen[bytes]":
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the process)
        command = [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)]
        pipe = subprocess.PIPE
        env = os.environ | dict.fromkeys(_THREAD_LIMITS, str(self.threads))
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, env=env)
        self._child = child
        self._messages: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=_relay, args=(child.stdout, self._messages), daemon=True).start()
        if (pid := self._messages.get()) is None:
            raise self._crash(child)
        self._process = psutil.Process(pid)
        return child

    def _watch(self, child: "subprocess.Popen[bytes]") -> Iterator[Any]:
        room = _MEMORY_SHARE * memory.available()
        limit = min(room, self.memory_limit or room)
        allowed = min(room, limit + _LIBRARIES)
        left, then, paused = LOADING, time.perf_counter(), False
        baseline = resident = self._resident()
        peak = 0
        while True:
            try:
                message = self._messages.get(timeout=_POLL)
            except queue.Empty:
                message = _SILENCE
            now, before, resident = time.perf_counter(), resident, self._resident()
            if paused:
                baseline += resident - before
            else:
                left -= now - then
            then, peak = now, max(peak, resident - baseline)
            if peak > allowed:
                raise Lost("out_of_memory", f"Killed for taking over {allowed / 1e9:.3g} GB.")
            match message:
                case None:
                    raise self._crash(child)
                case _Done(kept):
                    if kept > baseline + _HOARD:
                        self._stop()
                    return
                case _Allow(seconds):
                    left = seconds
                case _Pause(begins):
                    paused = begins
                case _Baseline(settled):
                    baseline, peak, allowed = settled, 0, limit
                case Peak():
                    yield Peak(peak)
                case _ if message is not _SILENCE:
                    yield message
                case _ if left < 0:
                    raise Lost("time_limit", "Killed for overrunning the time limit.")

    def _resident(self) -> int:
        try:
            return self._process.memory_info().rss
        except psutil.Error:
            return 0

    def _crash(self, child: "subprocess.Popen[bytes]") -> Lost:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_EXIT)
        code = child.returncode or 0
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 300))
        last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return Lost("crashed", f"The process died ({how})." + (last and f" Last output: {last}"))

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is None:
            return
        with suppress(psutil.Error):
            for process in psutil.Process(child.pid).children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
        child.kill()
        child.wait()
        assert child.stdin is not None
        with suppress(OSError):
            child.stdin.close()
        self._log.close()


def _relay(stream: IO[bytes], messages: "queue.Queue[Any]") -> None:
    """A pipe cannot be read with a timeout on Windows, but a queue can. None marks the end."""
    with stream, suppress(Exception):
        while True:
            messages.put(pickle.load(stream))
    messages.put(None)

"""Putting data on the workers, in a way that survives the loss of one, and Ctrl-C."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_LOOK_SECONDS = 0.2  # how often a wait for the workers looks whether they are still there


class WorkerLostError(Exception):
    """A worker is gone, with what it held."""


def _check(client: Any, workers: list[str], cause: Exception | None = None) -> None:
    if not set(workers) <= set(client.nthreads()):
        raise WorkerLostError from cause


def watch(future: Any, check: Callable[[], None]) -> None:
    """Wait for a `concurrent.futures` future, and call `check` now and then meanwhile."""
    while not concurrent.futures.wait([future], _LOOK_SECONDS).done:
        check()


@contextmanager
def noticing_losses(client: Any, workers: list[str]) -> Iterator[None]:
    """Dask has many errors for a worker that goes at a bad moment. All are `WorkerLostError`."""
    try:
        yield
    except Exception as error:
        time.sleep(_LOOK_SECONDS)  # the scheduler may be the last to hear of it
        _check(client, workers, error)
        raise


def scatter(client: Any, data: Any, workers: list[str]) -> Any:
    """A future of `data` on one of the workers.

    At Ctrl-C, `client.scatter` breaks off and leaves what has arrived there for good. Here the
    sending goes on in the background, and is released when it ends.
    """
    coroutine = client.scatter([data], workers, hash=False, asynchronous=True)
    sending = asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop)
    try:
        watch(sending, lambda: _check(client, workers))
        return sending.result()[0]
    except BaseException:
        sending.add_done_callback(_release)
        raise


def _release(sending: Any) -> None:
    if not sending.cancelled() and not sending.exception():
        sending.result()[0].release()


def copy_to(client: Any, sent: Any, workers: list[str]) -> None:
    """Have each worker fetch `sent`. Dask's `broadcast` would never end if one were lost."""
    options = {"allow_other_workers": True, "pure": False}
    fetches = [client.submit(id, sent, workers=[worker], **options) for worker in workers]

    def all_have_it() -> bool:  # a busy worker fetches at once, though its task has to wait
        return set(workers) <= set(client.who_has([sent])[sent.key])

    wait_for(client, fetches, workers, all_have_it)


def wait_for(
    client: Any, futures: list[Any], workers: list[str], enough: Callable[[], bool] = lambda: False
) -> None:
    """Wait until Dask futures that need these workers are all done, or until `enough()`."""
    from distributed import wait

    while True:
        with suppress(TimeoutError):
            wait(futures, timeout=_LOOK_SECONDS)
        _check(client, workers)
        if all(future.done() for future in futures) or enough():
            return

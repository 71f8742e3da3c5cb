"""Putting data on the workers, in a way that survives the loss of one, and Ctrl-C."""

import asyncio
import concurrent.futures
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

LOOK_SECONDS = 0.2  # how often a wait for the workers looks whether they are still there


class WorkerLostError(Exception):
    """A worker is gone, with what it held."""


def _check(client: Any, workers: list[str]) -> None:
    if not set(workers) <= set(client.nthreads()):
        raise WorkerLostError


@contextmanager
def noticing_losses(client: Any, workers: list[str]) -> Iterator[None]:
    """Dask has many errors for a worker that goes at a bad moment. All are `WorkerLostError`."""
    try:
        yield
    except Exception:
        time.sleep(LOOK_SECONDS)  # the scheduler may be the last to hear of it
        _check(client, workers)
        raise


def scatter(client: Any, data: Any, workers: list[str]) -> Any:
    """A future of `data` on one of the workers.

    At Ctrl-C, `client.scatter` breaks off and leaves what has arrived there for good. Here the
    sending goes on in the background, and is released when it ends.
    """
    coroutine = client.scatter([data], workers, hash=False, asynchronous=True)
    sending = asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop)
    try:
        while not concurrent.futures.wait([sending], LOOK_SECONDS).done:
            _check(client, workers)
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
    # A busy worker fetches at once, though its task has to wait.
    while not have_ended(client, fetches, workers):
        if set(workers) <= set(client.who_has([sent])[sent.key]):
            return


def have_ended(client: Any, futures: list[Any], workers: list[str]) -> bool:
    """Wait a moment for futures that need these workers, and say whether all are done."""
    from distributed import wait

    with suppress(TimeoutError):
        wait(futures, timeout=LOOK_SECONDS)
    _check(client, workers)
    return all(future.done() for future in futures)

"""Putting data on the workers, in a way that survives the loss of one, and Ctrl-C."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_LOOK_SECONDS = 0.2  # how often a wait for the workers looks whether they are still there
_NEWS_LOOKS = 15  # so many are given to the news of a loss, after a connection has broken


class WorkerLostError(Exception):
    """A worker is gone, with what it held."""


def _check(client: Any, workers: list[str], cause: Exception | None = None) -> None:
    if not set(workers) <= set(client.nthreads()):
        raise WorkerLostError from cause


def watch(future: Any, check: Callable[[], None]) -> None:
    """Wait for a `concurrent.futures` future, and call `check` now and then meanwhile."""
    while not concurrent.futures.wait([future], _LOOK_SECONDS).done:
        check()


def confirm_loss(client: Any, workers: list[str], error: Exception) -> None:
    """Raise `WorkerLostError` once the scheduler misses one of the workers, if it soon does.

    It may be the last to hear. Work that began again before then would go to the lost worker.
    """
    _check(client, workers, error)
    for _ in range(_NEWS_LOOKS if isinstance(error, OSError) else 1):
        time.sleep(_LOOK_SECONDS)
        _check(client, workers, error)


@contextmanager
def noticing_losses(client: Any, workers: list[str]) -> Iterator[None]:
    """Dask has many errors for a worker that goes at a bad moment. All are `WorkerLostError`."""
    try:
        yield
    except Exception as error:
        confirm_loss(client, workers, error)
        raise


def scatter(client: Any, pieces: Iterable[tuple[Any, list[str]]]) -> list[Any]:
    """A future of each piece of data, on one of the workers that come with it.

    At Ctrl-C, `client.scatter` breaks off and leaves what has arrived there for good. Here the
    sending goes on in the background, and is released when it ends.
    """
    sendings, receivers, held, abandoned = [], list[str](), list[Any](), False

    async def send(coroutine: Any) -> Any:
        [future] = await coroutine
        held.append(future)
        if abandoned:
            future.release()
        return future

    def arrived(sending: Any) -> Any:
        watch(sending, lambda: _check(client, receivers))
        return sending.result()

    try:
        for data, workers in pieces:
            receivers += workers
            coroutine = send(client.scatter([data], workers, hash=False, asynchronous=True))
            sendings.append(asyncio.run_coroutine_threadsafe(coroutine, client.loop.asyncio_loop))
            if len(sendings) > 1:  # two travel at a time: a piece may be a copy, and large
                arrived(sendings[-2])
        return [arrived(sending) for sending in sendings]
    except BaseException:
        abandoned = True
        for future in held:
            future.release()
        raise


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

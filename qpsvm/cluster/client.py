"""The caller's client, and how a worker learns that its work is no longer wanted."""

import sys
from concurrent.futures import CancelledError
from typing import Any

from qpsvm.errors import BackendError

LOSSES = 5  # a job that has lost its workers more often is probably what kills them
_RETURN_SECONDS = 60  # a nanny restarts its worker within seconds


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise BackendError(
            'The backend "dask" needs Dask, which is not installed: pip install "qpsvm[dask]".'
        ) from error
    return distributed


def connect(address: str) -> Any:
    """A new client of the scheduler at `address`. It is the current one until it is closed."""
    client_class = _distributed().Client
    try:
        return client_class(address)
    except (OSError, ValueError) as error:
        raise BackendError(f"No Dask scheduler answers at {address}: {error}") from None


def current_client() -> Any:
    get_client = _distributed().get_client
    try:
        client = get_client()
    except ValueError:
        raise BackendError(
            'The backend "dask" needs a client. Start one first: dask.distributed.Client() for '
            "this machine, or Client(address) for a cluster."
        ) from None
    if client.asynchronous:
        raise BackendError('The backend "dask" needs a client with asynchronous=False.')
    return client


def workers_of(client: Any) -> dict[str, int]:
    """Each worker's address and threads. If there is none, one may be on its way."""
    try:
        while not (workers := client.nthreads()):
            client.wait_for_workers(1, timeout=_RETURN_SECONDS)
    except TimeoutError:
        raise BackendError(f"The Dask cluster has had no worker for {_RETURN_SECONDS} s.") from None
    return workers


def lost_too_often() -> BackendError:
    return BackendError(
        "Workers were lost again and again during this job. If they ran out of memory, as "
        "their logs would say, use more workers or give each more."
    )


def current_worker() -> Any:
    """The worker that runs this thread, or None."""
    try:
        return _distributed().get_worker() if "distributed" in sys.modules else None
    except ValueError:
        return None


class Task:
    """The task, or the actor that it makes, which this thread of a worker is running."""

    def __init__(self) -> None:
        self.worker = current_worker()
        self.key, self.threads = self.worker.get_current_task(), self.worker.state.nthreads

    def check(self) -> None:
        """Dask cannot stop a thread, so long work asks whether its client still wants it."""
        task = self.worker.state.tasks.get(self.key)
        if task is None or task.state in ("cancelled", "released"):
            raise CancelledError

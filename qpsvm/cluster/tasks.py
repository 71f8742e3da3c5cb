"""Many whole problems, spread over the workers as ordinary tasks."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from qpsvm.cluster.client import LOSSES, current_client, current_worker, lost_too_often, workers_of
from qpsvm.cluster.rows import RemoteRows, is_dask_array
from qpsvm.cluster.sending import WorkerLostError, copy_to, noticing_losses, scatter
from qpsvm.parallel import threads


def is_dask(backend: Any) -> bool:
    name = backend.lower() if isinstance(backend, str) else getattr(backend, "name", None)
    return name == "dask"


def spreads(backend: Any, X: Any) -> bool:
    """Whether problems on X go to the workers whole. Those on a Dask array are sharded in turn."""
    return is_dask(backend) and _is_here(X) and current_worker() is None


def is_on_worker(X: Any) -> bool:
    """Whether X is held by the worker that runs this thread."""
    return _is_here(X) and current_worker() is not None


def _is_here(X: Any) -> bool:
    return not (isinstance(X, RemoteRows) or is_dask_array(X))


def slots() -> int:
    """How many tasks the cluster runs at a time."""
    return sum(workers_of(current_client()).values())


def spread(
    function: Callable[[Any, Any], Any],
    shared: Any,
    items: Sequence[Any],
    done: Callable[[Any], object],
) -> list[Any]:
    """`[function(shared, item) for item in items]`. `shared` is sent to each worker once.

    `done(item)` is called as each ends. However this ends, nothing of it is left on the cluster.
    """
    client, outputs = current_client(), dict[int, Any]()
    from distributed import KilledWorker, as_completed

    for _ in range(LOSSES + 1):
        workers = workers_of(client)
        width = max(1, min(*workers.values(), sum(workers.values()) // len(items)))
        name, addresses, futures, sent = uuid.uuid4().hex, sorted(workers), {}, None
        try:
            with noticing_losses(client, addresses):
                [sent] = scatter(client, [(shared, addresses)])
                # With one copy, the scheduler would queue every task at the worker that has it.
                copy_to(client, sent, addresses[: len(items)])
            for i, item in enumerate(items):
                if i not in outputs:
                    task, key = partial(_run, function, item, width), f"qpsvm-{name}-{i}"
                    futures[client.submit(task, sent, key=key, priority=-i)] = i
            for future in as_completed(futures, loop=client.loop):
                if not future.cancelled():  # it is, if the last copy of `shared` was lost
                    outputs[futures[future]] = future.result()
                    done(items[futures[future]])
        except WorkerLostError:
            continue
        except KilledWorker as error:
            raise lost_too_often() from error
        finally:
            client.cancel([sent, *futures] if sent is not None else [])
        if len(outputs) == len(items):
            return [outputs[i] for i in range(len(items))]
    raise lost_too_often()


def _run(function: Callable[[Any, Any], Any], item: Any, width: int, shared: Any) -> Any:
    with threads(width):
        return function(shared, item)

"""Lost workers, Ctrl-C, and what is missing."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import dask
import dask.array as da
import numpy as np
import pytest

import qpsvm
from qpsvm.cluster.client import connect

pytestmark = pytest.mark.usefixtures("small_blocks")

KERNEL = qpsvm.RBF(0.5)


@pytest.fixture
def late_news(client, monkeypatch):
    """The scheduler hears of a loss well after the client does, as on a busy machine."""

    async def remove_worker(*arguments, **options):
        await asyncio.sleep(0.7)
        return await remove(*arguments, **options)

    scheduler = client.cluster.scheduler
    remove = scheduler.remove_worker
    with monkeypatch.context() as patch:
        patch.setattr(scheduler, "remove_worker", remove_worker)
        patch.setitem(scheduler.handlers, "unregister", remove_worker)  # the nanny's word
        yield


@pytest.mark.usefixtures("late_news")
def test_a_fit_goes_on_from_its_alpha_after_a_worker_is_killed(client, left_over, rings):
    X, y = rings(4000)
    problem = qpsvm.svc_problem(da.from_array(X, (1500, 3)), y, KERNEL, 10)
    victim, seen = min(client.run(os.getpid).values()), []

    def kill_in_round_five(progress):
        seen.append(progress)
        if len(seen) == 5:
            os.kill(victim, signal.SIGKILL)

    result = qpsvm.solve(problem, "dask", progress=kill_in_round_five)
    assert result.counters["workers lost"] == 1
    assert qpsvm.certify(qpsvm.svc_problem(X, y, KERNEL, 10), result.alpha).holds(1e-3)
    iterations, _, objectives = np.transpose(seen)
    assert (np.diff(iterations) >= 0).all()
    assert objectives[5] >= objectives[4] > 0  # no progress is lost
    client.wait_for_workers(2, timeout=120)
    assert not left_over()


def test_pairs_survive_the_loss_of_a_worker(client, rings, tmp_path):
    def kernel(A, B):
        if os.getpid() != here and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return (A @ B.T + 1) ** 2

    here, (X, y) = os.getpid(), rings(150, 3)
    remote = qpsvm.SVC(kernel=kernel, backend="dask").fit(X, y)
    assert (tmp_path / "killed").exists()
    assert remote.intercept_ == pytest.approx(qpsvm.SVC(kernel=kernel).fit(X, y).intercept_)


@pytest.mark.usefixtures("late_news")
@pytest.mark.parametrize("victim", [min, max], ids=["the first", "the other"])
@pytest.mark.parametrize("classes", [2, 4], ids=["sharded", "pairs"])
def test_a_worker_is_killed_as_rows_leave(client, left_over, monkeypatch, rings, classes, victim):
    def kill_and_scatter(*arguments, **options):
        monkeypatch.undo()
        os.kill(processes[victim(processes)], signal.SIGKILL)
        return client.scatter(*arguments, **options)

    processes, (X, y) = client.run(os.getpid), rings(600, classes)
    monkeypatch.setattr(client, "scatter", kill_and_scatter)
    remote = qpsvm.SVC(backend="dask", tol=1e-6).fit(X, y)
    assert remote.intercept_ == pytest.approx(qpsvm.SVC(tol=1e-6).fit(X, y).intercept_, abs=1e-4)
    client.wait_for_workers(2, timeout=120)
    assert client.run(os.getpid) != processes
    assert not left_over()


@pytest.mark.parametrize("classes", [2, 4], ids=["sharded", "pairs"])
def test_ctrl_c_leaves_nothing_running_or_held(client, left_over, rings, tmp_path, classes):
    def slow_kernel(A, B):
        """On the workers, this would take many minutes."""
        if os.getpid() != here and A is not B:
            (tmp_path / "working").touch()
            time.sleep(0.1)
        return np.exp(A @ B.T / 10)

    def interrupt():
        while not (tmp_path / "working").exists():
            time.sleep(0.02)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    here = os.getpid()
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        qpsvm.SVC(kernel=slow_kernel, backend="dask").fit(*rings(6000, classes))
    assert not left_over()


@pytest.mark.parametrize("classes", [2, 4], ids=["sharded", "pairs"])
def test_ctrl_c_while_the_rows_are_sent(client, left_over, monkeypatch, rings, classes):
    """It comes as the first rows arrive. A notebook keeps the exception, and so does this test."""

    def update_data(**arguments):
        monkeypatch.undo()
        scheduler.update_data(**arguments)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.2)

    scheduler = client.cluster.scheduler  # it runs in this process
    monkeypatch.setattr(scheduler, "update_data", update_data)
    with pytest.raises(KeyboardInterrupt) as kept:
        qpsvm.SVC(backend="dask").fit(*rings(6000, classes))
    assert not left_over(), kept


@pytest.mark.parametrize("classes", [2, 4], ids=["sharded", "pairs"])
def test_ctrl_c_just_after_a_task_is_sent(client, left_over, monkeypatch, rings, classes):
    def interrupted(*arguments, **options):
        futures.append(submit(*arguments, **options))
        raise KeyboardInterrupt

    submit, futures = client.submit, []
    monkeypatch.setattr(client, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        qpsvm.SVC(backend="dask").fit(*rings(6000, classes))
    assert not left_over()


def test_an_error_on_a_shard_is_raised_as_it_is(client, left_over, blobs):
    def kernel(A, B):
        if os.getpid() != here:
            raise FileNotFoundError("not on this machine")
        return A @ B.T

    here = os.getpid()
    with pytest.raises(FileNotFoundError, match="not on this machine"):
        qpsvm.solve(qpsvm.svc_problem(*blobs, kernel), "dask")
    assert not left_over()


def test_no_client(rings):
    for classes in 2, 3:
        with pytest.raises(qpsvm.BackendError, match="needs a client"):
            qpsvm.SVC(backend="dask").fit(*rings(50, classes))


def test_no_scheduler():
    with socket.socket() as ours:  # bound, and not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        quick = dask.config.set({"distributed.comm.timeouts.connect": "0.2s"})
        with quick, pytest.raises(qpsvm.BackendError, match="No Dask scheduler answers"):
            connect(address)


def test_dask_is_not_imported_until_it_is_needed_and_is_named_if_missing():
    script = """
import sys, qpsvm
qpsvm.SearchCV, qpsvm.Dask
qpsvm.SVC().fit([[0], [1]], [0, 1]).predict([[2]])
assert not {"dask", "distributed"} & set(sys.modules)
sys.modules["distributed"] = None
qpsvm.SVC(backend="dask").fit([[0], [1]], [0, 1])
"""
    path = {"PYTHONPATH": os.path.dirname(qpsvm.__path__[0])}
    ended = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | path, capture_output=True
    )
    assert b'pip install "qpsvm[dask]"' in ended.stderr.splitlines()[-1]

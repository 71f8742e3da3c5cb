"""A backend that misbehaves costs its own row, wherever it was defined."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import qpsvm

ENV = os.environ | {"PYTHONPATH": str(Path(qpsvm.__file__).parents[1])}
PROGRAM = """
import os, numpy as np, qpsvm

class Mine:
    def solve(self, problem, *arguments):
        print("chatter")
        os.write(1, b"chatter from C")
        return qpsvm.SMO().solve(problem, *arguments)

class Crash:
    def solve(self, *arguments):
        os._exit(3)

problem = qpsvm.svc_problem([[0], [1], [3]], [0, 0, 1], lambda A, B: A @ B.T, C=10)
rows = qpsvm.compare(problem, [Crash(), Mine()], repeats=1)
print([row.status for row in rows], round(rows["Mine"].b, 3))
"""
PRINTED = "['crashed', 'optimal'] -2.0\n"  # the margins are at 1 and 3, so f(x) = x − 2


def doing(action):
    class Backend:
        def solve(self, problem, *arguments):
            return action(problem, *arguments) or qpsvm.SMO().solve(problem, *arguments)

    return Backend()


def test_failures_cost_their_own_row(blobs):
    def hang_when_asked_again(problem, tol, *_):
        if problem.n_samples == 100 and tol < 1e-3:
            time.sleep(1e4)
        return qpsvm.Answer(np.zeros(problem.n_variables), "solved")

    def hoard(problem, *_):
        if problem.n_samples == 100:
            return np.ones(20_000_000), time.sleep(1e4)

    def die(*_):
        print("last words", flush=True)
        os.kill(os.getpid(), signal.SIGTERM)

    backends = {
        "spins": doing(lambda *_: sum(range(10**15))),  # which never lets go of the GIL
        "claims": doing(hang_when_asked_again),
        "hoards": doing(hoard),
        "dies": doing(die),
        "raises": doing(lambda *_: 1 / 0),
        "reads": doing(lambda *_: input()),
        "smo": "smo",
    }
    before = psutil.Process().children()
    rows = qpsvm.compare(qpsvm.svc_problem(*blobs), backends, time_limit=1.5, memory_limit=5e7)
    statuses = ["time_limit", "time_limit", "out_of_memory", "crashed", "failed", "failed"]
    assert [row.status for row in rows] == [*statuses, "optimal"]
    assert rows["claims"].verdict == "rejected"
    assert rows["dies"].reason.endswith("last words")
    assert rows["raises"].reason == "ZeroDivisionError: division by zero"
    assert psutil.Process().children() == before


def test_a_row_is_charged_only_for_its_own_work(blobs):
    import numba

    def touch(*_):
        block = np.ones(10_000_000)
        time.sleep(0.05)
        del block

    late = numba.njit(lambda x: x + 1)

    def compile_on_the_real_problem(problem, tol, budget, *_):
        if problem.n_samples == 100:
            compiled = len(late.signatures)
            late(1)
            assert not compiled or budget.seconds_left
            return qpsvm.Answer(qpsvm.solve(problem).alpha, iterations=compiled)

    backends = {"first": doing(touch), "second": doing(touch), "smo": "smo"}
    backends["late"] = doing(compile_on_the_real_problem)
    rows = qpsvm.compare(qpsvm.svc_problem(*blobs), backends, repeats=1)
    assert [rows[name].memory for name in ("first", "second")] == pytest.approx([8e7] * 2, rel=0.2)
    assert rows["smo"].memory < 2e7
    assert rows["late"].iterations == 1  # the run that compiled is not the one reported


def test_from_a_script_without_a_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, script], env=ENV, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (PRINTED, "")


def test_from_a_notebook(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(PROGRAM + "rows")])
    nbclient.NotebookClient(notebook).execute(env=ENV, cwd=tmp_path)
    outputs = notebook.cells[0].outputs
    assert "".join(each.get("text", "") for each in outputs) == PRINTED
    assert "<table>" in outputs[-1].data["text/html"]


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_ends_the_worker_too(blobs):
    caller = os.getpid()

    def interrupt(*_):
        os.kill(caller, signal.SIGINT)
        time.sleep(1e4)

    before = psutil.Process().children()
    with pytest.raises(KeyboardInterrupt):
        qpsvm.compare(qpsvm.svc_problem(*blobs), doing(interrupt))
    assert psutil.Process().children() == before

"""A Ctrl-C that arrives while compiled code runs."""

import subprocess
import sys

import pytest

INTERRUPTED = """
import signal
import numpy as np, qpsvm
from qpsvm.backends.smo.selection import EVERYONE, NOBODY, select
from qpsvm.certificate import thresholds

n = 200_000
signed = qpsvm.svc_problem(np.arange(n)[:, None], np.arange(n) % 2).signed
coef, values, active = np.zeros(n), np.random.default_rng(0).normal(size=n), np.arange(n)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for call in [
    lambda: select(signed, coef, values, active, NOBODY, NOBODY, 64, EVERYONE),
    lambda: thresholds(signed, coef, values),
]:
    call()
    for _ in range(10):  # nearly all of the loop's time is in compiled code
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            for _ in range(100_000):
                call()
        except KeyboardInterrupt:
            continue
        raise SystemExit("It was swallowed.")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_it_is_raised_as_itself(pytestconfig):
    command = [sys.executable, "-c", INTERRUPTED]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

"""The hardware and the versions that a measurement depends on. It names no host and no user."""

import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import joblib
import psutil
from threadpoolctl import threadpool_info

import qpsvm

_LIBRARIES = (
    *("numpy", "scipy", "numba", "scikit-learn"),
    *("cvxpy", "osqp", "piqp", "clarabel", "scs", "highspy", "cvxopt", "gurobipy", "mosek"),
)


def environment() -> dict[str, dict[str, str]]:
    versions = {"qpsvm": qpsvm.__version__, "Python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    blas = (each for each in threadpool_info() if each["user_api"] == "blas")
    hardware = {
        "processor": _processor(),
        "cores": str(joblib.cpu_count()),
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "system": f"{platform.system()} {platform.machine()}",
        "BLAS": ", ".join(sorted({f"{each['internal_api']} {each['version']}" for each in blas})),
    }
    return {"hardware": hardware, "versions": versions}


def _processor() -> str:
    listing = Path("/proc/cpuinfo")  # on Linux, `platform` does not know the model
    model = listing.exists() and re.search(r"model name\s*: (.*)", listing.read_text())
    return model[1] if model else platform.processor()

"""The solvers, found by name and imported on first use."""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from qpsvm.backends.base import Answer, Backend, Budget, Callback, Progress
from qpsvm.errors import BackendError

__all__ = ["Answer", "Backend", "Budget", "Callback", "Progress", "as_backend", "name_of", "names"]

_ENTRY_POINTS = "qpsvm.backends"
_BUILT_IN = {
    "smo": "smo.SMO",
    "newton": "newton.ProximalNewton",
    "coordinate": "newton.CoordinateDescent",
    "interior-point": "newton.InteriorPoint",
    "cvxpy": "cvxpy.CVXPY",
    "dask": "dask.Dask",
    "linear-system": "linear_system.LinearSystem",
    "osqp": "osqp.OSQP",
    "piqp": "piqp.PIQP",
}


def names() -> list[str]:
    """The built-in backends, and those that other packages register."""
    return [*_BUILT_IN, *(entry.name for entry in entry_points(group=_ENTRY_POINTS))]


def as_backend(backend: Backend | str) -> Backend:
    """Take a backend or its name. In "name:option", the option is its first setting."""
    if not isinstance(backend, str):
        if isinstance(backend, type) or not callable(getattr(backend, "solve", None)):
            raise BackendError(f"A backend is a name or an object with `solve`, not {backend!r}.")
        return backend
    name, *option = backend.split(":", 1)
    if name.lower() in _BUILT_IN:
        factory = _built_in(name.lower())
    elif found := entry_points(group=_ENTRY_POINTS, name=name):
        factory = found[name].load()
    else:
        raise BackendError(f"Unknown backend {backend!r}. Use auto, {', '.join(names())}.")
    try:
        return factory(*option)
    except TypeError as error:
        raise BackendError(f"The backend {name!r} does not take {backend!r}: {error}") from None


@cache
def _built_in(name: str) -> Any:
    module, _, attribute = _BUILT_IN[name].rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def name_of(backend: Backend) -> str:
    return getattr(backend, "name", type(backend).__name__)

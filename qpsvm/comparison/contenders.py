"""Who takes part in a comparison, and under which label."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from qpsvm.backends import Backend, as_backend, name_of, names
from qpsvm.comparison.libsvm import LIBSVM
from qpsvm.errors import BackendError, InputError

Backends: TypeAlias = Backend | str | Iterable[Backend | str] | Mapping[str, Backend | str]

_ON_REQUEST = {"dask"}  # it pays off only with a cluster, which the caller must provide


class Contender(NamedTuple):
    label: str
    backend: Backend | str  # a name is looked up by the worker, which needs its library anyway
    asked_for: bool  # if not, it is left out where it does not apply


def contenders(backends: Backends) -> list[Contender]:
    """Label the backends. "all" stands for every one that is installed, and LIBSVM."""
    if isinstance(backends, Mapping):
        found = [_contender(backend, str(label)) for label, backend in backends.items()]
    else:
        given = [backends] if isinstance(backends, str) else backends
        found = []
        for backend in given if isinstance(given, Iterable) else [given]:
            found += _everyone() if backend == "all" else [_contender(backend)]
    if not found:
        raise InputError('There is no backend to compare. Leave `backends` out, or use "all".')
    labelled: dict[str, Contender] = {}
    for contender in found:
        label, number = contender.label, 1
        while label in labelled:
            label = f"{contender.label} #{(number := number + 1)}"
        labelled[label] = contender._replace(label=label)
    return list(labelled.values())


def _contender(backend: Backend | str, label: str | None = None) -> Contender:
    if backend == "libsvm":
        backend = LIBSVM()
    if not isinstance(backend, str):
        return Contender(label or str(name_of(as_backend(backend))), backend, True)
    known = ["all", "auto", "libsvm", *names()]
    if backend != "auto" and backend.partition(":")[0].lower() not in map(str.lower, names()):
        raise BackendError(f"Unknown backend {backend!r}. Use {', '.join(known)}.")
    return Contender(label or backend, backend, True)


def _everyone() -> Iterator[Contender]:
    from qpsvm.backends.cvxpy import cvxpy_solvers

    direct = [name for name in names() if name not in {"cvxpy", *_ON_REQUEST}]
    try:
        modelled = [f"cvxpy:{solver}" for solver in cvxpy_solvers()]
    except BackendError:
        modelled = ["cvxpy"]  # which will say that it is not installed
    for name in (*direct, *modelled, "libsvm"):
        yield _contender(name)._replace(asked_for=False)

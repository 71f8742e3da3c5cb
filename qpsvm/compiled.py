"""The one way in which this package compiles a function."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event


def jit(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the code on disk where that is possible."""
    compiled = numba.njit(function, nogil=True, error_model="numpy")
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        pass
    return compiled


class _Notice(event.Listener):
    """Tells a terminal user, once, why the first call is slow."""

    told = False

    def on_start(self, happening: Any) -> None:
        ours = happening.data["dispatcher"].py_func.__module__.startswith("qpsvm.")
        if ours and not self.told and sys.stderr is not None and sys.stderr.isatty():
            self.told = True
            print("qpsvm: compiling its solvers, once per install ...", file=sys.stderr)

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Notice())

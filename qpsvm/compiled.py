"""The one way in which this package compiles a function."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


class _Compiled(CPUDispatcher):
    """Numba runs Python code to return an array, so that is where a Ctrl-C is raised.

    Within a tuple it comes out as the cause of a `SystemError`. Within a named tuple it crashes
    the process, so no compiled function may return one.
    """

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().__call__(*arguments, **keywords)
        except SystemError as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None


def jit(function: Callable[..., Any], *, nogil: bool = True) -> Any:
    """Compile on first use, without the GIL, and keep the code on disk where that is possible."""
    compiled = numba.njit(function, nogil=nogil, **_OPTIONS)
    compiled.__class__ = _Compiled
    with suppress(RuntimeError):  # neither the install nor the user's cache folder can be written
        compiled.enable_caching()
    return compiled


def brief_jit(function: Callable[..., Any]) -> Any:
    """`jit` for a single pass, which ends sooner than the GIL could go to a thread and back."""
    return jit(function, nogil=False)


def inner(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls. It needs no wrapper, which halves its compiling."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A piece of a hot loop, which Numba writes into its caller, under the caller's options."""
    return register_jitable(inline="always")(function)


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

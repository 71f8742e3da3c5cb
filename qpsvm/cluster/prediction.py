"""Prediction on a Dask array: a lazy array, computed block by block."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from qpsvm.cluster.rows import is_dask_array, with_whole_rows
from qpsvm.parallel import threads

Method = TypeVar("Method", bound=Callable[..., Any])


def blockwise(method: Method) -> Method:
    """Let a method that has a row of output for each row of X take a Dask array."""

    @functools.wraps(method)
    def dispatch(model: Any, X: Any) -> Any:
        if not is_dask_array(X):
            return method(model, X)
        # The copy keeps this fit, should the model be fitted again before the array is computed.
        return by_blocks(getattr(copy.copy(model), method.__name__), X)

    return cast(Method, dispatch)


def by_blocks(function: Callable[[Any], Any], X: Any) -> Any:
    """`function(X)` as a Dask array. The function is in the graph once."""
    import dask.array as da
    from dask import delayed

    X = with_whole_rows(X)
    empty = function(np.zeros((1, X.shape[1])))[:0]  # a wrong width is refused now, not later
    once = delayed(functools.partial(_apply, function, empty), pure=False, traverse=False)
    axes, columns = ("ik", {"k": empty.shape[1]}) if empty.ndim == 2 else ("i", {})
    return da.blockwise(
        _predict, axes, once, None, X, "ij", new_axes=columns, concatenate=False, meta=empty
    )


def _predict(function: Callable[[Any], Any], blocks: list[Any]) -> Any:
    return function(*blocks)


def _apply(function: Callable[[Any], Any], empty: Any, block: Any) -> Any:
    with threads(1):  # Dask runs a block on each thread already
        return function(block) if block.shape[0] else empty

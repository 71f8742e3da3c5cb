"""Rows of data, prepared once for the kernel work that will be done on them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats, Indices, Matrix, dense, squared_norms
from qpsvm.kernels import panels
from qpsvm.kernels.definitions import (
    EXPANSION_LIMIT,
    RBF,
    DotKernel,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    Sigmoid,
    centre_of,
    translate,
)
from qpsvm.parallel import run_parts, slices

LOG2_E = math.log2(math.e)
_SINGLE_REACH = 2e3  # up to this γ‖x‖², float32 gets an RBF value to about 1e-4 of itself
_SINGLE_RANGE = 1e12  # magnitudes within this factor of 1 can be squared in float32
_STRIP_VALUES = 2**19  # of X, prepared by one task: worth waking a thread for
_SPARSE_SHARE = 0.25  # SciPy's sparse products beat dense ones below this share of nonzeros


class Formula(NamedTuple):
    """A kernel as `panels.sweep` takes it: function(scale a·b + offset + shift (‖a‖² + ‖b‖²))."""

    function: int
    scale: float
    offset: float = 0.0
    shift: float = 0.0
    degree: int = 1


def _formula(kernel: Any) -> Formula | None:
    kind = type(kernel)  # a subclass may mean something else, so it takes the general route
    if kind is RBF:
        return Formula(panels.EXP, 2 * LOG2_E * kernel.gamma, shift=-LOG2_E * kernel.gamma)
    if kind is Polynomial:
        return Formula(panels.POWER, kernel.gamma, kernel.coef0, degree=kernel.degree)
    if kind is Sigmoid:
        return Formula(panels.TANH, 2 * LOG2_E * kernel.gamma, 2 * LOG2_E * kernel.coef0)
    return Formula(panels.POWER, 1.0) if kind is Linear else None


@dataclass
class Memo:
    """What one solve leaves for the next on the same points."""

    columns: Any = None  # its cache
    block: Any = None  # the variables and kernel values of its last block
    weights: Floats | None = None  # where it ended, by sample
    values: Any = None  # K @ weights
    travel: float = 0.0  # the size of the float32 updates in `values`, squared


class Points:
    """The rows of X under a kernel, less `centre`. Each form of them is made when first needed.

    Two sets of points can be paired if they have the same kernel and centre.
    """

    room = np.empty(0)  # where a product may gather these rows, if only one is made at a time

    def __init__(self, kernel: Kernel, X: Matrix, centre: Floats | None) -> None:
        self.kernel, self.X, self.centre = kernel, X, centre
        self.formula = _formula(kernel)
        self.count, self.width = X.shape
        self.indexes: dict[Any, Any] = {}  # the postings of strips of all rows
        self.memo: Memo | None = None  # set while related problems are solved one after another

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, *, may_move: bool = False) -> "Points":
        """Centre where that saves digits: RBF never notices, the linear kernel if `may_move`."""
        centred = type(kernel) is RBF or (may_move and type(kernel) is Linear)
        return cls(kernel, X, centre_of(X) if centred else None)

    def like(self, X: Matrix) -> "Points":
        """Other rows that can be paired with these."""
        return Points(self.kernel, X, self.centre)

    def take(self, rows: Indices) -> "Points":
        precomputed = isinstance(self.kernel, Precomputed)
        return self.like(self.X[np.ix_(rows, rows) if precomputed else rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return Points, (self.kernel, self.X, self.centre)

    @cached_property
    def _compressed(self) -> tuple[Any, Any, Floats, Floats]:
        if sp.issparse(self.X):
            X = translate(self.X, self.centre)
            kinds = (X.indptr, np.int64), (X.indices, np.int32), (X.data, np.float64)
            starts, features, values = (np.require(part, kind, ["C", "W"]) for part, kind in kinds)
            return starts, features, values, squared_norms(X)
        (X, centre), starts = self._dense_arguments
        features, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        squared = np.empty(self.count)
        self._in_strips(
            lambda rows: panels.compress(
                X[rows], centre, starts[rows], features, values, squared[rows]
            )
        )
        return starts, features, values, squared

    @cached_property
    def _dense_arguments(self) -> tuple[tuple[Floats, Floats], Any]:
        X = np.ascontiguousarray(self.X).view()
        X.flags.writeable = False  # one compiled signature serves writable and read-only input
        centre = np.zeros(self.width) if self.centre is None else self.centre.copy()
        counts = np.zeros(self.count + 1, np.int64)
        self._in_strips(lambda rows: panels.count_nonzeros(X[rows], centre, counts[1:][rows]))
        return (X, centre), counts.cumsum()

    def _in_strips(self, task: Callable[[slice], None]) -> None:
        run_parts(task, slices(self.count, _STRIP_VALUES // self.width + 1))

    @cached_property
    def nonzeros(self) -> float:
        """The mean number of nonzeros in a row, after centring."""
        starts = self._compressed[0] if sp.issparse(self.X) else self._dense_arguments[1]
        return int(starts[-1]) / self.count

    @property
    def suits_panels(self) -> bool:
        """BLAS is faster only on rows that are both long and mostly filled."""
        return self.nonzeros < 48 + 0.5 * self.width

    @cached_property
    def overlap(self) -> float:
        """How many features two rows share, on average."""
        shares = np.bincount(self._compressed[1]) / self.count
        return float(np.square(shares).sum())

    @cached_property
    def suits_postings(self) -> bool:
        """Whether rows are long and share little, as texts do."""
        return 24 <= self.nonzeros < self.width / 8 and self.overlap < self.nonzeros / 8

    @cached_property
    def everything(self) -> Indices:
        return np.arange(self.count)

    @cached_property
    def rows(self) -> tuple[Any, Any, Floats, Floats, float]:
        """For `panels`: row pointers, features, values, each ‖x‖², and the formula's shift."""
        assert self.formula is not None
        return *self._compressed[:3], self.squared, self.formula.shift

    @property
    def is_sparse(self) -> bool:
        """Whether X − centre multiplies faster as a sparse matrix than as a dense one."""
        return self.nonzeros < _SPARSE_SHARE * self.width

    @cached_property
    def matrix(self) -> Matrix:
        """X − centre."""
        return self._sparse if self.is_sparse else translate(dense(self.X), self.centre)

    @property
    def _sparse(self) -> Matrix:
        starts, features, values, _ = self._compressed
        return sp.csr_matrix((values, features, starts), shape=self.X.shape)

    @cached_property
    def matrix32(self) -> Matrix:
        return self.matrix.astype(np.float32)

    @cached_property
    def squared(self) -> Floats:
        """‖x − centre‖² of each row."""
        return self._compressed[3] if self.suits_panels else squared_norms(self.matrix)

    @cached_property
    def reach(self) -> float:
        """The largest ‖x − centre‖²."""
        return float(self.squared.max())

    @cached_property
    def expands(self) -> bool:
        """Whether K can be had from inner products, in float64."""
        if isinstance(self.kernel, RBF) and self.formula is not None:
            return self.kernel.gamma * self.reach <= EXPANSION_LIMIT
        return self.formula is not None

    @cached_property
    def diagonal(self) -> Floats:
        """K(x, x) of each row."""
        if isinstance(self.kernel, Linear) and self.formula is not None:
            return self.squared
        return self.kernel.diagonal(self.X)

    @cached_property
    def scale(self) -> float:
        """About the largest |K(a, b)|."""
        if isinstance(self.kernel, DotKernel) and not isinstance(self.kernel, RBF):
            ends = np.array([-self.reach, self.reach])
            return float(np.abs(self.kernel.from_dots(ends, self.reach, self.reach)).max())
        return float(np.abs(self.diagonal).max())

    @cached_property
    def single_error(self) -> float:
        """About the largest error of a float32 kernel value; infinite if float32 will not do."""
        if self.formula is None or not self.expands:
            return math.inf
        argument = self.formula.scale * self.reach
        sizes = (self.reach, self.scale, argument)
        if not all(1 / _SINGLE_RANGE < size < _SINGLE_RANGE for size in sizes):
            return math.inf
        if self.formula.function == panels.POWER:
            return 2.0**-24 * self.scale * max(1, self.formula.degree)
        return 2.0**-24 * (1 + argument) if argument < _SINGLE_REACH else math.inf

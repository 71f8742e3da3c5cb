"""Which inverse of H conjugate gradients lean on next. Costs are rough counts of CPU cycles.

A cheap inverse goes first, since a small C or a smooth kernel needs no better. The driver moves on
as soon as the iterations that it foresees would cost more than the next one.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qpsvm import memory
from qpsvm.arrays import Floats
from qpsvm.backends.linear_system.low_rank import LowRank
from qpsvm.backends.linear_system.system import Inverse, System
from qpsvm.backends.linear_system.triangle import SHARED_SIZE, Cholesky, SmallCholesky, Triangle
from qpsvm.kernels import products
from qpsvm.parallel import run_all, threads

_FLOPS = {np.float32: 24.0, np.float64: 12.0}  # in a cycle, in a matrix product
_READ, _FIRST_TOUCH = 0.2, 1.0  # cycles to read a byte from memory, and to get a fresh one
_OVERHEAD = 1e6  # cycles that an iteration spends in Python, with the other threads idle
_MEMORY_SHARE = 0.5  # of what is available, unless the user gives a limit
_SMALL_BYTES = 2**26  # this much is taken without asking the system
_FIRST_RANK = 3.0  # times √n: such an inverse costs about as much as one product with K
_FORESEEN = 2  # each product so far stands for this many in all
_RANK_GROWTH = 3  # so that all the earlier inverses together cost a fraction of the last
_TYPICAL = 8  # iterations with an inverse that suits. One is tried if it would then save half
_SINGLE_MARGIN = 0.3  # float32 serves while its error in K's eigenvalues is under this share of D
_SINGLE_RANGE = 1e12  # and while D is so far below its largest number
_CURE = 'The backend "linear-system" solves the problem without it.'


def precisions(system: System) -> list[Any]:
    """The types to work in, one after the other. Each answer is judged in float64."""
    error = system.points.single_error * math.sqrt(system.size)
    single = error < _SINGLE_MARGIN * system.D.min() and system.D.max() < _SINGLE_RANGE
    return [np.float32, np.float64] if single and not system.linear_kernel else [np.float64]


class Stage(NamedTuple):
    name: str
    cost: float  # of building the inverse
    each: float  # of applying it
    build: Callable[[], Inverse]
    exact: bool = False


class Scaling(NamedTuple):
    """The inverse of H's diagonal."""

    values: Floats

    def solve(self, right: Floats) -> Floats:
        return right * self.values[:, None]

    def diagonal(self) -> Floats:
        return self.values


class Plan:
    """The ways to multiply by H and to invert it, in one precision and within `limit` bytes."""

    def __init__(
        self, system: System, dtype: Any, limit: float | None, pause: Callable[[], None]
    ) -> None:
        self.system, self.dtype, self.pause = system, dtype, pause
        n, points = system.size, system.points
        self.held_bytes, self.factor_bytes = Triangle.bytes(n, np.float64), Triangle.bytes(n, dtype)
        if limit is None:
            small = self.held_bytes < _SMALL_BYTES
            limit = 4 * _SMALL_BYTES if small else _MEMORY_SHARE * memory.available()
        self.limit = limit
        self.may_hold = self.held_bytes + self.factor_bytes <= limit
        self.filling = n * n * products.cycles(points, dtype) / 2
        self.checking = n * n * products.cycles(points, np.float64)
        self.holding = self.checking / 2 + _fresh(self.held_bytes)
        self.reading = _READ * self.held_bytes
        self.computing = 2 * self.filling
        if system.linear_kernel:
            self.computing = 16 * _READ * n * points.nonzeros
        self.held: Triangle | None = None  # K, in float64
        self.saved = 0.0  # what holding it would have saved, so far and in the work foreseen

    @property
    def product_cost(self) -> float:
        return _OVERHEAD + min(self.computing, self.reading if self.may_hold else math.inf)

    def times(self, x: Floats) -> Floats:
        """H x."""
        self._hold_if_it_pays(_FORESEEN * (self.computing - self.reading))
        if self.held is None:
            return self.system.times(x, self.dtype)
        return self.held.times(x) + self.system.D * x

    def expand(self, coef: Floats) -> Floats:
        """`problem.expand(coef)`, in float64."""
        if self.held is None or not self.system.whole:
            return self.system.problem.expand(coef)
        return self.held.times(coef)

    def _hold_if_it_pays(self, saving: float) -> None:
        self.saved += saving
        if self.held is None and self.may_hold and self.saved > self.holding:
            self.held = self._kernel_matrix(np.float64)

    def stages(self, method: str) -> list[Stage]:
        """The inverses to try, in order."""
        system, exact = self.system, self.exact()
        if method == "cholesky":
            return [exact]
        size = self.factor_bytes if exact.name == "cholesky" else self._features_bytes()
        last = [exact] if size <= self.limit and method == "auto" else []
        ceiling = exact.cost if last else math.inf
        if 2 * _TYPICAL * self.product_cost > ceiling:
            return last
        if system.linear_kernel or not system.problem.kernel.taken_as_convex:
            return [self.scaling(), *last]
        stages, n = [], system.size
        rank = math.ceil(_FIRST_RANK * math.sqrt(n))
        while rank < n / 2 and 8 * rank * (n + 4 * rank) <= self.limit:
            made = self.checking * rank / n + _fresh(8 * n * rank)
            cost = made + (n + rank) * rank**2 / _FLOPS[np.float64]
            each = 16 * _READ * n * rank
            if 2 * (cost + _TYPICAL * (self.product_cost + each)) > ceiling:
                break
            build = partial(LowRank.nystrom, system, rank, self.pause)
            stages.append(Stage(f"rank {rank}", cost, each, build))
            rank *= _RANK_GROWTH
        return [*stages, *last] or [self.scaling()]

    def worth(self, stage: Stage, following: Stage | None) -> float:
        """How many iterations with one inverse cost as much as going on to the next."""
        if following is None:
            return math.inf
        more = 0 if following.exact else _TYPICAL * (self.product_cost + following.each)
        return (following.cost + more) / (self.product_cost + stage.each)

    def exact(self) -> Stage:
        """Cholesky's factorisation of H, or of the features × features system if it is smaller."""
        system, n, width = self.system, self.system.size, self.system.points.width
        if system.linear_kernel and width < n:
            cost = (n * system.points.nonzeros**2 + width**3 / 3) / _FLOPS[np.float64]
            return Stage("features", cost, self.computing, self._features, exact=True)
        cost = self.filling + _fresh(self.factor_bytes) + n**3 / 3 / _FLOPS[self.dtype]
        return Stage("cholesky", cost, self.reading, self._cholesky, exact=True)

    def scaling(self) -> Stage:
        system = self.system
        inverse = Scaling(1 / (np.abs(system.points.diagonal[system.rows]) + system.D))
        return Stage("diagonal", 0.0, 0.0, lambda: inverse)

    def _features_bytes(self) -> float:
        return 32.0 * self.system.points.width**2  # the matrix, its factor, and parts of its sum

    def _features(self) -> Inverse:
        width = self.system.points.width
        memory.require(self._features_bytes(), f"The {width:,} × {width:,} system", _CURE)
        return LowRank.of_features(self.system, self.pause)

    def _cholesky(self) -> Inverse:
        if not self.system.linear_kernel:  # a held K spares this fill, and the check's product
            self._hold_if_it_pays(self.filling + self.checking - 2 * self.reading)
        if self.system.size < SHARED_SIZE:
            matrix = self.held or self._kernel_matrix(self.dtype)
            return SmallCholesky(matrix, self.system.D, self.dtype)
        matrix = self.held.copy(self.dtype) if self.held else self._kernel_matrix(self.dtype)
        matrix.add_to_diagonal(self.system.D)
        return Cholesky(matrix, self.pause)

    def _kernel_matrix(self, dtype: Any) -> Triangle:
        points, rows, n = self.system.points, self.system.rows, self.system.size
        memory.require(Triangle.bytes(n, dtype), f"Half of the {n:,} × {n:,} matrix K", _CURE)
        K = Triangle(n, dtype)

        def fill(i: int) -> None:
            self.pause()
            products.fill_block(
                K.padded[i], points, rows[K.spans[i]], points, rows[: K.spans[i].stop]
            )

        with threads(None if points.formula else 1):  # a user's function need not be thread-safe
            run_all(fill, range(len(K.spans))[::-1])
        return K


def _fresh(size: float) -> float:
    """The cost of first touching so many bytes. A small block is one that was used before."""
    return size * (_FIRST_TOUCH if size > _SMALL_BYTES / 2 else _READ)

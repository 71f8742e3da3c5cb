"""The one quadratic program behind every support vector model."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qpsvm import display, memory
from qpsvm.arrays import Floats, Indices, Matrix, as_vector, dense
from qpsvm.cluster.rows import Pair, RemotePoints, RemoteRows, as_rows
from qpsvm.errors import InputError
from qpsvm.kernels import Kernel, KernelLike, Precomputed, as_kernel, products, symmetric
from qpsvm.kernels.points import Points
from qpsvm.models import Model

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_ASYMMETRY = 1e-5  # relative to the largest entry; a matrix computed in float32 passes
_SYMMETRY_STRIP = 256  # rows compared at a time, so that the check needs no second n×n matrix


class Signed(NamedTuple):
    """The problem in c = d∘α, in which the labels vanish and solvers work:

    minimise ½ cᵀ(K + diag(diagonal))c + linearᵀc,  lower ≤ c ≤ upper,  Σ c = totals[g] in group g
    """

    sample: Indices
    group: Indices
    linear: Floats
    lower: Floats
    upper: Floats
    diagonal: Floats
    totals: Floats


class DualProblem:
    """minimise ½ αᵀPα + qᵀα  subject to  A_eq α = b_eq,  lb ≤ α ≤ ub.

    Variable i belongs to row `sample[i]` of X and has the sign `d[i]`, so that
    Pᵢⱼ = dᵢdⱼ K(x_sample[i], x_sample[j]), plus `diagonal[i]` where i = j. It is in the equality
    `group[i]`, with the coefficient dᵢ. By default there is a variable per row, and one equality.
    A single number stands for a whole vector.
    """

    X: Matrix
    kernel: Kernel
    points: Points
    model: Model
    d: Floats
    q: Floats
    lb: Floats
    ub: Floats
    b_eq: Floats
    diagonal: Floats
    sample: Indices
    group: Indices

    def __init__(
        self,
        X: Any,
        kernel: KernelLike = "linear",
        *,
        q: "ArrayLike",
        d: "ArrayLike" = 1.0,
        lb: "ArrayLike" = 0.0,
        ub: "ArrayLike" = np.inf,
        b_eq: "ArrayLike" = 0.0,
        diagonal: "ArrayLike" = 0.0,
        sample: "ArrayLike | None" = None,
        group: "ArrayLike" = 0,
        model: Model | None = None,
    ) -> None:
        X = as_rows(X)
        rows = np.arange(X.shape[0]) if sample is None else sample
        size = np.size(rows)
        equalities = as_vector(b_eq, "b_eq", np.size(b_eq))
        built = self.trusted(
            as_points(X, kernel, may_move=equalities.sum() == 0),
            Model() if model is None else model,
            d=as_vector(d, "d", size),
            q=as_vector(q, "q", size),
            lb=as_vector(lb, "lb", size, infinite=True),
            ub=as_vector(ub, "ub", size, infinite=True),
            b_eq=equalities,
            diagonal=as_vector(diagonal, "diagonal", size),
            sample=_as_indices(rows, "sample", size, X.shape[0]),
            group=_as_indices(group, "group", size, len(equalities)),
        )
        vars(self).update(vars(built))
        self._check()

    @classmethod
    def trusted(cls, points: Points, model: Model, **vectors: Any) -> "DualProblem":
        """Build from parts that are valid already: `d`, `q`, `ub`, and any other of the vectors."""
        problem = object.__new__(cls)
        size = len(vectors["d"])
        vars(problem).update(
            {"X": points.X, "kernel": points.kernel, "points": points, "model": model},
            lb=np.zeros(size),
            b_eq=np.zeros(1),
            diagonal=np.zeros(size),
            sample=np.arange(size),
            group=np.zeros(size, np.intp),
        )
        vars(problem).update(vectors)
        return problem

    def _check(self) -> None:
        if (np.abs(self.d) != 1).any():
            raise InputError("d must hold only -1 and +1.")
        if (self.diagonal < 0).any():
            raise InputError("diagonal must not be negative.")
        if (empty := (self.lb > self.ub) | (self.lb == np.inf) | (self.ub == -np.inf)).any():
            raise InputError(f"lb and ub leave no value for variable {empty.argmax()}.")
        for g, total in enumerate(self.b_eq):
            if not (members := self.group == g).any():
                raise InputError(f"Equality {g} has no variable: no entry of group is {g}.")
            least, most = self.signed.lower[members].sum(), self.signed.upper[members].sum()
            if not least - 1e-12 * abs(least) <= total <= most + 1e-12 * abs(most):
                raise InputError(
                    f"Equality {g} is infeasible: the bounds keep Σ dα between {least:g} and "
                    f"{most:g}, but b_eq is {total:g}."
                )

    @property
    def n_samples(self) -> int:
        return self.X.shape[0]

    @property
    def n_variables(self) -> int:
        return len(self.d)

    @property
    def P(self) -> Floats:
        """ddᵀ∘K, built anew on each request. Our own solvers never ask for it."""
        size = self.n_variables
        memory.require(8.0 * size * size, f"The dense {size:,} × {size:,} matrix P")
        # Where Σ dα = 0, centring changes nothing else, so the linear kernel is shown as defined.
        points = self.points if self.b_eq.sum() else self.points.of(self.kernel, self.X)
        P = products.block(points, self.sample, points, self.sample)
        P *= self.d
        P *= self.d[:, None]
        for i in range(size):  # rounding differs between the triangles
            P[i, i:] = P[i:, i]
        P[np.diag_indices(size)] += self.diagonal
        return P

    @property
    def A_eq(self) -> Floats:
        return np.where(self.group == np.arange(len(self.b_eq))[:, None], self.d, 0.0)

    @cached_property
    def signed(self) -> Signed:
        ends = self.d * self.lb + 0.0, self.d * self.ub + 0.0  # adding zero turns −0 into 0
        lower, upper = np.minimum(*ends), np.maximum(*ends)
        linear = self.d * self.q
        return Signed(self.sample, self.group, linear, lower, upper, self.diagonal, self.b_eq)

    def by_sample(self, per_variable: Floats) -> Floats:
        """Add up the values of each sample's variables."""
        return np.asarray(np.bincount(self.sample, per_variable, self.n_samples), np.float64)

    def expand(self, coef: Floats, rows: Indices | None = None, dtype: Any = np.float64) -> Floats:
        """Σⱼ coefⱼ K(xᵢ, xⱼ) at the samples `rows`, or all. `coef` is d∘α.

        The linear kernel is taken on `points`, which may be centred: that moves b alone.
        """
        weights = self.by_sample(coef)
        rows = self.points.everything if rows is None else rows
        return self.products(weights, [(rows, np.flatnonzero(weights))], dtype)[0]

    def products(self, weights: Floats, pairs: list[Pair], dtype: Any = np.float64) -> list[Floats]:
        """K[rows, columns] @ weights[columns] for each pair, whose columns are distinct samples."""
        if isinstance(self.X, RemoteRows):
            return self.X.products(self.points, weights, pairs, dtype)
        return [
            symmetric.product(self.points, rows, columns, weights[columns], dtype)
            for rows, columns in pairs
        ]

    def restricted(self, variables: Indices, coef: Floats, values: Floats) -> "DualProblem":
        """The problem in `variables` alone, with the rest held. `values` is `expand(coef)`.

        It has the same gradient, in absolute units, and keeps only the equalities that it meets.
        """
        rows, sample = np.unique(self.sample[variables], return_inverse=True)
        _, group = np.unique(self.group[variables], return_inverse=True)
        own = {name: getattr(self, name)[variables] for name in ("d", "q", "lb", "ub", "diagonal")}
        totals = np.bincount(group, coef[variables])
        part = self.trusted(
            self.points.take(rows), Model(), sample=sample, group=group, b_eq=totals, **own
        )
        part.q += part.d * (values[rows] - part.expand(coef[variables]))[sample]
        return part

    def head(self, count: int) -> "DualProblem":
        """The same model on the first rows alone."""
        nothing = np.zeros(max(self.n_variables, self.n_samples))
        part = self.restricted(np.flatnonzero(self.sample < count), nothing, nothing)
        part.model = self.model
        return part

    def describe(self) -> str:
        """One line: the model, its parameters, the kernel and the data's size."""
        parameters = "".join(f", {name}={value:g}" for name, value in self.model.parameters.items())
        size = f"{self.n_samples:,} × {self.X.shape[1]:,}"
        return f"{self.model.name}{parameters}, {self.kernel}, on {size}"

    def __repr__(self) -> str:
        return f"<DualProblem in {self.n_variables:,} variables: {self.describe()}>"

    def _repr_markdown_(self) -> str:
        return display.of_problem(self)


def as_points(X: Matrix, kernel: KernelLike, *, may_move: bool) -> Points:
    """Check that the kernel can be taken on the rows of X, and prepare them for it."""
    kernel = as_kernel(kernel)
    kind = RemotePoints if isinstance(X, RemoteRows) else Points
    if isinstance(kernel, Precomputed) and kind is Points:
        X = _as_kernel_matrix(X)
    points = kind.of(kernel, X, may_move=may_move)
    if not np.isfinite(points.scale):
        row = np.argmax(points.squared) if points.formula else np.isfinite(points.diagonal).argmin()
        raise InputError(
            f"The kernel's output is NaN or overflows to infinity at row {row}, with {kernel}. "
            "Scale the features, or check the kernel's parameters."
        )
    return points


def _as_kernel_matrix(X: Matrix) -> Floats:
    n = X.shape[0]
    if X.shape != (n, n):
        raise InputError(f"A precomputed kernel must have shape {(n, n)}, not {X.shape}.")
    memory.require(0 if isinstance(X, np.ndarray) else 8.0 * n * n, "A dense kernel matrix", "")
    K = dense(X)
    allowed = _ASYMMETRY * max(K.max(), -K.min())
    for first in range(0, n, _SYMMETRY_STRIP):
        strip = slice(first, first + _SYMMETRY_STRIP)
        uneven = np.abs(K[strip, first:] - K[first:, strip].T) > allowed
        if uneven.any():
            i, j = np.argwhere(uneven)[0] + first
            raise InputError(
                f"The precomputed kernel is not symmetric: K[{i}, {j}] = {K[i, j]:g}, "
                f"but K[{j}, {i}] = {K[j, i]:g}."
            )
    return K


def _as_indices(values: Any, name: str, length: int, limit: int) -> Indices:
    numbers = as_vector(values, name, length)
    if not length or (numbers % 1).any() or numbers.min() < 0 or numbers.max() >= limit:
        raise InputError(f"{name} must hold whole numbers from 0 to {limit - 1}.")
    return numbers.astype(np.intp)

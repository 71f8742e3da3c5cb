"""What each kernel is. Call one on two sets of rows, `kernel(A, B)`, for the block K(aᵢ, bⱼ)."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from qpsvm.arrays import Floats, Matrix, as_floats, as_matrix, as_number, dense, squared_norms
from qpsvm.errors import InputError

# ‖a‖² + ‖b‖² − 2a·b loses about 1e-16 γ‖a‖² of K. Past this γ‖a‖², take differences instead.
EXPANSION_LIMIT = 1e6
_CENTRE_SAMPLE = 63  # rows enough for a typical value of each column
_DIAGONAL_BLOCK = 64  # a user's kernel gives blocks only, so its diagonal costs this many times n


class Kernel:
    """A kernel K(a, b)."""

    @property
    def always_convex(self) -> bool:
        """Whether K is positive semidefinite on any data."""
        return False

    @property
    def taken_as_convex(self) -> bool:
        """Whether a KKT point counts as optimal until negative curvature is met."""
        return True

    def __call__(self, A: Any, B: Any) -> Floats:
        return self.block(as_matrix(A, "A"), as_matrix(B, "B"))

    def block(self, A: Matrix, B: Matrix) -> Floats:
        """K(aᵢ, bⱼ) for rows that are already validated."""
        raise NotImplementedError

    def diagonal(self, X: Matrix) -> Floats:
        """K(xᵢ, xᵢ)."""
        parts = (X[i : i + _DIAGONAL_BLOCK] for i in range(0, X.shape[0], _DIAGONAL_BLOCK))
        return np.concatenate([self.block(part, part).diagonal() for part in parts])


class DotKernel(Kernel):
    """A kernel that is a function of a·b, ‖a‖² and ‖b‖²."""

    def __str__(self) -> str:
        parameters = ", ".join(f"{name}={value:.4g}" for name, value in vars(self).items())
        return f"{type(self).__name__}({parameters})" if is_dataclass(self) else repr(self)

    def from_dots(self, dots: Any, a_squared: Any, b_squared: Any) -> Any:
        """Turn inner products into kernel values, in place."""
        raise NotImplementedError

    def block(self, A: Matrix, B: Matrix) -> Floats:
        return self.from_dots(dense(A @ B.T), squared_norms(A)[:, None], squared_norms(B))

    def diagonal(self, X: Matrix) -> Floats:
        squared = squared_norms(X)
        return self.from_dots(squared.copy(), squared, squared)

    def _set(self, **checked: float) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Linear(DotKernel):
    """K(a, b) = a·b."""

    @property
    def always_convex(self) -> bool:
        return True

    def from_dots(self, dots: Any, a_squared: Any, b_squared: Any) -> Any:
        return dots


@dataclass(frozen=True)
class Polynomial(DotKernel):
    """K(a, b) = (γ a·b + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def __post_init__(self) -> None:
        if not as_number(self.degree, "degree", least=0).is_integer():
            raise InputError(f"degree must be a whole number, not {self.degree}.")
        gamma, coef0 = as_number(self.gamma, "gamma", least=0), as_number(self.coef0, "coef0")
        self._set(degree=int(self.degree), gamma=gamma, coef0=coef0)

    @property
    def always_convex(self) -> bool:
        return self.coef0 >= 0

    @property
    def taken_as_convex(self) -> bool:
        return self.always_convex

    def from_dots(self, dots: Any, a_squared: Any, b_squared: Any) -> Any:
        with np.errstate(over="ignore"):  # whoever uses the values says where they overflowed
            base = self.gamma * dots + self.coef0
            dots[...] = 1
            for _ in range(self.degree):  # many times faster than `**`, which calls pow
                dots *= base
        return dots


@dataclass(frozen=True, init=False)
class RBF(DotKernel):
    """K(a, b) = exp(−γ‖a − b‖²), with γ = 1/(2σ²). Give one of the two; the default is γ = 1."""

    gamma: float

    def __init__(self, gamma: float | None = None, *, sigma: float | None = None) -> None:
        if sigma is not None:
            if gamma is not None:
                raise InputError("Give gamma or sigma, not both: gamma = 1 / (2 sigma²).")
            width = as_number(sigma, "sigma", above=0)
            gamma = 0.5 / width / width
        self._set(gamma=as_number(1.0 if gamma is None else gamma, "gamma", least=0))

    @property
    def sigma(self) -> float:
        return (0.5 / self.gamma) ** 0.5 if self.gamma else np.inf

    @property
    def always_convex(self) -> bool:
        return True

    def from_dots(self, dots: Any, a_squared: Any, b_squared: Any) -> Any:
        dots *= 2 * self.gamma
        dots -= self.gamma * a_squared
        dots -= self.gamma * b_squared
        return np.exp(dots, out=dots)

    def block(self, A: Matrix, B: Matrix) -> Floats:
        centre = centre_of(B)
        near_A, near_B = translate(A, centre), translate(B, centre)
        reach = max(squared_norms(near_A).max(), squared_norms(near_B).max())
        if self.gamma * reach <= EXPANSION_LIMIT:
            return super().block(near_A, near_B)
        from scipy.spatial.distance import cdist

        if sp.issparse(A) and sp.issparse(B):
            used = np.union1d(A.indices, B.indices)
            A, B = A[:, used], B[:, used]
        return np.exp(-self.gamma * cdist(dense(A), dense(B), "sqeuclidean"))

    def diagonal(self, X: Matrix) -> Floats:
        return np.ones(X.shape[0])


@dataclass(frozen=True)
class Sigmoid(DotKernel):
    """K(a, b) = tanh(γ a·b + coef0), which is seldom positive semidefinite."""

    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        gamma, coef0 = as_number(self.gamma, "gamma", least=0), as_number(self.coef0, "coef0")
        self._set(gamma=gamma, coef0=coef0)

    @property
    def taken_as_convex(self) -> bool:
        return False

    def from_dots(self, dots: Any, a_squared: Any, b_squared: Any) -> Any:
        dots *= self.gamma
        dots += self.coef0
        return np.tanh(dots, out=dots)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the kernel matrix itself: a row per sample, a column per training sample."""

    def block(self, A: Matrix, B: Matrix) -> Floats:
        raise InputError("A precomputed kernel has no formula: pass its values in place of X.")

    def diagonal(self, X: Matrix) -> Floats:
        return X.diagonal().copy()


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's function `k(A, B)`, which returns a row per row of A and a column per row of B."""

    function: Callable[[Any, Any], Any]

    def __repr__(self) -> str:
        return f"Custom({getattr(self.function, '__name__', type(self.function).__name__)})"

    def block(self, A: Matrix, B: Matrix) -> Floats:
        values = as_floats(dense(self.function(A, B)), "The kernel's output")
        if values.shape != (expected := (A.shape[0], B.shape[0])):
            raise InputError(
                f"The kernel k(A, B) must return a block of shape {expected}, a row per row of A "
                f"and a column per row of B, but it returned shape {values.shape}."
            )
        return values


KernelLike: TypeAlias = Kernel | str | Callable[[Any, Any], Any]

KERNELS: dict[str, type[Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}


def as_kernel(kernel: KernelLike) -> Kernel:
    """Take a kernel, its name, its class or a function."""
    if isinstance(kernel, str):
        kernel = KERNELS.get(kernel.lower(), kernel)
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        return kernel()
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Custom(kernel)
    raise InputError(f"Unknown kernel {kernel!r}. Use one of {', '.join(KERNELS)}, or a function.")


def centre_of(X: Matrix) -> Floats:
    """A point amid the rows: the median of each column, or zero where that keeps it sparser."""
    sample = X[np.arange(0, X.shape[0], -(-X.shape[0] // _CENTRE_SAMPLE))]
    columns: Any = slice(None)
    if sp.issparse(X):
        counts = np.bincount(sample.indices, minlength=X.shape[1])
        columns = np.flatnonzero(2 * counts >= sample.shape[0])
        sample = sample[:, columns].toarray()
    eighths = np.sort(sample, axis=0)[[k * len(sample) // 8 for k in (1, 3, 4, 5, 7)]]
    # Zero will do if it is amid the column's values, unless another value is much more common.
    moves = (eighths[0] > 0) | (eighths[4] < 0) | (eighths[1] == eighths[3])
    centre = np.zeros(X.shape[1])
    centre[columns] = eighths[2] * moves + 0.0
    return centre


def translate(X: Matrix, centre: Floats | None) -> Matrix:
    """X − centre. A sparse X fills in only where the centre is not zero."""
    if centre is None or not centre.any():
        return X
    if sp.issparse(X):
        return X - sp.csr_matrix(np.ones((X.shape[0], 1))) @ sp.csr_matrix(centre)
    return X - centre

"""Each support vector model as the one dual QP: they differ in q, the bounds and the equalities.

Throughout, φ is the kernel's feature map, f(x) = w·φ(x) + b with w = Σ αᵢdᵢφ(xᵢ), sᵢ is the
weight of row i (its sample weight times its class's), and S = Σ sᵢ.
"""

import math
from typing import Any, Literal

import numpy as np

from qpsvm import models
from qpsvm.arrays import Floats, as_number
from qpsvm.cluster.rows import as_rows
from qpsvm.errors import InputError
from qpsvm.kernels import KernelLike, Precomputed
from qpsvm.problem import DualProblem, as_points
from qpsvm.targets import (
    ClassWeight,
    as_column,
    as_targets,
    as_weights,
    encode,
    spread_of,
    two_classes,
)


def svc_problem(
    X: Any,
    y: Any,
    kernel: KernelLike = "linear",
    C: float = 1.0,
    *,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
) -> DualProblem:
    """The classifier. `C=math.inf` is the hard margin.

    primal:  min ½‖w‖² + C Σ sᵢξᵢ   subject to  dᵢf(xᵢ) ≥ 1 − ξᵢ,  ξ ≥ 0
    dual:    min ½ αᵀPα − Σ α       subject to  Σ dᵢαᵢ = 0,  0 ≤ αᵢ ≤ C sᵢ
    """
    points = as_points(as_rows(X), kernel, may_move=True)
    C = math.inf if isinstance(C, float) and C == math.inf else as_number(C, "C", above=0)
    y = as_column(y, points.count)
    classes, d, s = two_classes(y, sample_weight, class_weight)
    model = models.Classifier("C-SVC", {"C": C}, y, classes=classes)
    ub = C * s if C < math.inf else np.where(s > 0, C, 0.0)
    return DualProblem.trusted(points, model, d=d, q=np.full(len(d), -1.0), ub=ub)


def nu_svc_problem(
    X: Any,
    y: Any,
    kernel: KernelLike = "linear",
    nu: float = 0.5,
    *,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
) -> DualProblem:
    """The classifier with at most a share ν of margin errors, and at least ν of support vectors.

    primal:  min ½‖w‖² − νSρ + Σ sᵢξᵢ   subject to  dᵢf(xᵢ) ≥ ρ − ξᵢ,  ξ ≥ 0
    dual:    min ½ αᵀPα                 subject to  Σ α = νS/2 in each class,  0 ≤ αᵢ ≤ sᵢ
    """
    points = as_points(as_rows(X), kernel, may_move=True)
    nu = _as_nu(nu)
    y = as_column(y, points.count)
    classes, d, s = two_classes(y, sample_weight, class_weight)
    lighter = min(s[d > 0].sum(), s[d < 0].sum())
    if nu > (largest := 2 * lighter / s.sum()) * (1 + 1e-12):
        raise InputError(
            f"nu = {nu:g} is infeasible for these classes: the largest feasible nu is "
            f"{_rounded_down(largest):g}, twice the smaller class's share of the weight."
        )
    half = min(nu * s.sum() / 2, lighter)
    model = models.NuClassifier("ν-SVC", {"nu": nu}, y, classes=classes)
    return DualProblem.trusted(points, model, d=d, q=np.zeros(len(d)), ub=s, **_per_sign(d, half))


def svr_problem(
    X: Any,
    y: Any,
    kernel: KernelLike = "linear",
    C: float = 1.0,
    epsilon: float = 0.1,
    *,
    sample_weight: Any = None,
) -> DualProblem:
    """Regression within a tube. α holds n variables for points above it, then n for those below.

    primal:  min ½‖w‖² + C Σ sᵢξᵢ       subject to  |yᵢ − f(xᵢ)| ≤ ε + ξᵢ,  ξ ≥ 0
    dual:    min ½ αᵀPα + Σ (ε − dᵢyᵢ)αᵢ  subject to  Σ dᵢαᵢ = 0,  0 ≤ αᵢ ≤ C sᵢ
    """
    points = as_points(as_rows(X), kernel, may_move=True)
    C, epsilon = as_number(C, "C", above=0), as_number(epsilon, "epsilon", least=0)
    y, s = as_targets(y, points.count), as_weights(sample_weight, points.count)
    sample, d = _two_per_row(points.count)
    model = models.TubeRegressor("ε-SVR", {"C": C, "epsilon": epsilon}, y, spread_of(y, s))
    q = epsilon - d * y[sample]
    return DualProblem.trusted(points, model, sample=sample, d=d, q=q, ub=C * s[sample])


def nu_svr_problem(
    X: Any,
    y: Any,
    kernel: KernelLike = "linear",
    C: float = 1.0,
    nu: float = 0.5,
    *,
    sample_weight: Any = None,
) -> DualProblem:
    """Regression that finds its own tube, with at most a share ν of the points outside.

    primal:  min ½‖w‖² + C (νSε + Σ sᵢξᵢ)  subject to  |yᵢ − f(xᵢ)| ≤ ε + ξᵢ,  ξ ≥ 0
    dual:    min ½ αᵀPα − Σ dᵢyᵢαᵢ         subject to  Σ α = CνS/2 on each side,  0 ≤ αᵢ ≤ C sᵢ
    """
    points = as_points(as_rows(X), kernel, may_move=True)
    C, nu = as_number(C, "C", above=0), _as_nu(nu)
    y, s = as_targets(y, points.count), as_weights(sample_weight, points.count)
    sample, d = _two_per_row(points.count)
    model = models.TubeRegressor("ν-SVR", {"C": C, "nu": nu}, y, spread_of(y, s))
    sides = _per_sign(d, C * nu * s.sum() / 2)
    q, ub = -d * y[sample], C * s[sample]
    return DualProblem.trusted(points, model, sample=sample, d=d, q=q, ub=ub, **sides)


def one_class_problem(
    X: Any, kernel: KernelLike = "linear", nu: float = 0.5, *, sample_weight: Any = None
) -> DualProblem:
    """The half-space farthest from the origin that leaves out at most a share ν of the points.

    primal:  min ½‖w‖² − νSρ + Σ sᵢξᵢ   subject to  w·φ(xᵢ) ≥ ρ − ξᵢ,  ξ ≥ 0
    dual:    min ½ αᵀKα                 subject to  Σ α = νS,  0 ≤ αᵢ ≤ sᵢ
    """
    points = as_points(as_rows(X), kernel, may_move=False)
    nu, s = _as_nu(nu), as_weights(sample_weight, points.count)
    model = models.OneClass("one-class SVM", {"nu": nu})
    d, q = np.ones(len(s)), np.zeros(len(s))
    return DualProblem.trusted(points, model, d=d, q=q, ub=s, b_eq=np.array([nu * s.sum()]))


def svdd_problem(
    X: Any, kernel: KernelLike = "linear", nu: float = 0.5, *, sample_weight: Any = None
) -> DualProblem:
    """The smallest sphere that leaves out at most a share ν of the points. Its centre is w.

    primal:  min R² + Σ sᵢξᵢ / (νS)        subject to  ‖φ(xᵢ) − w‖² ≤ R² + ξᵢ,  ξ ≥ 0
    dual:    min ½ αᵀKα − ½ Σ αᵢK(xᵢ, xᵢ)  subject to  Σ α = 1,  0 ≤ αᵢ ≤ sᵢ / (νS)

    The sphere moves with the data, so for the linear kernel K is taken on centred rows.
    """
    points = as_points(as_rows(X), kernel, may_move=True)
    if isinstance(points.kernel, Precomputed):
        raise InputError("SVDD takes no precomputed kernel: it needs K(x, x) of each new point.")
    nu, s = _as_nu(nu), as_weights(sample_weight, points.count)
    model = models.Sphere("SVDD", {"nu": nu})
    d, q, ub = np.ones(len(s)), -points.diagonal / 2, s / (nu * s.sum())
    return DualProblem.trusted(points, model, d=d, q=q, ub=ub, b_eq=np.ones(1))


def ls_svm_problem(
    X: Any,
    y: Any,
    kernel: KernelLike = "linear",
    C: float = 1.0,
    *,
    task: Literal["classification", "regression"] | None = None,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
) -> DualProblem:
    """The least-squares SVM. Unless `task` says, y is labels if it has two values or is text.

    With targets t = d for labels, and t = y, d = 1 for regression:

    primal:  min ½‖w‖² + ½ C Σ sᵢeᵢ²               subject to  f(xᵢ) = tᵢ − dᵢeᵢ
    dual:    min ½ αᵀ(P + diag(1/Cs))α − Σ dᵢtᵢαᵢ  subject to  Σ dᵢαᵢ = 0
    """
    points = as_points(as_rows(X), kernel, may_move=True)
    C, y = as_number(C, "C", above=0), as_column(y, points.count)
    if task is None:
        values = encode(y)[0].tolist()
        labels = len(values) == 2 or isinstance(values[0], str | bytes)
        task = "classification" if labels else "regression"
    model: models.Model
    if task == "classification":
        classes, d, s = two_classes(y, sample_weight, class_weight)
        t, model = d, models.Classifier("LS-SVC", {"C": C}, y, classes=classes)
    elif task == "regression":
        if class_weight is not None:
            raise InputError("class_weight has no meaning in a regression.")
        t, s = as_targets(y, points.count), as_weights(sample_weight, points.count)
        d, model = np.ones(len(t)), models.Model("LS-SVR", {"C": C}, t, spread_of(t, s))
    else:
        raise InputError(f'task must be "classification" or "regression", not {task!r}.')
    ub = np.where(s > 0, np.inf, 0.0)  # a row of weight zero is held at α = 0
    diagonal = 1 / np.where(s > 0, C * s, np.inf)
    return DualProblem.trusted(points, model, d=d, q=-d * t, lb=0 - ub, ub=ub, diagonal=diagonal)


def _as_nu(nu: float) -> float:
    if as_number(nu, "nu", above=0) > 1:
        raise InputError(f"nu must be at most 1, not {nu}.")
    return float(nu)


def _rounded_down(number: float) -> float:
    """To six digits, so that the number as printed is not above it."""
    step = 10.0 ** (math.floor(math.log10(number)) - 5)
    return math.floor(number / step * (1 + 1e-13)) * step


def _two_per_row(n: int) -> tuple[Any, Floats]:
    return np.tile(np.arange(n), 2), np.repeat([1.0, -1.0], n)


def _per_sign(d: Floats, total: float) -> dict[str, Any]:
    """Two equalities: α sums to `total` where d = +1, and again where d = −1."""
    return {"group": (d < 0).astype(np.intp), "b_eq": np.array([total, -total])}

"""A result point by point: each row's multipliers, its place, and the KKT condition for it."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qpsvm.arrays import Floats
from qpsvm.models import Classifier, OneClass, TubeRegressor

if TYPE_CHECKING:  # `Result` imports this module
    import pandas as pd

    from qpsvm.result import Result

_ROUNDING = 1e-9  # in the model's unit: a point this close to its margin is on it
_ON_BOUND = 2e-13  # of the largest α: at least what the certificate allows for rounding


class _Words(NamedTuple):
    """How a model speaks of a point whose constraint has room, is tight, or needs slack."""

    roles: tuple[str, str, str]
    conditions: tuple[str, str, str]


_MARGIN = _Words(
    ("outside the margin", "on the margin", "inside the margin"), ("d·f ≥ 1", "d·f = 1", "d·f ≤ 1")
)
_TUBE = _Words(
    ("inside the tube", "on the tube", "outside the tube"),
    ("|y − f| ≤ ε", "|y − f| = ε", "|y − f| ≥ ε"),
)
_REGION = _Words(("inside", "on the boundary", "outlier"), ("f ≥ 0", "f = 0", "f ≤ 0"))
_FIT = _Words(("below f", "on f", "above f"), ("gradient ≥ 0", "gradient = 0", "gradient ≤ 0"))


def point_table(result: "Result", expanded: Floats) -> "pd.DataFrame":
    """The table that `Result.table` returns. `expanded` is Σⱼ αⱼdⱼK(xᵢ, xⱼ) at each row."""
    import pandas as pd

    problem, found = result.problem, result.assessment
    model, f = problem.model, result.training_values
    # Each variable's constraint in the primal has this much room, which is d·f − 1 for C-SVC.
    values = expanded[problem.sample] + found.offsets[problem.group]
    room = (problem.d * values + problem.q) / (found.unit or 1.0)
    gradient = room + problem.diagonal * result.alpha / (found.unit or 1.0)
    noise = _ON_BOUND * np.abs(result.alpha).max()
    at_lb, at_ub = result.alpha <= problem.lb + noise, result.alpha >= problem.ub - noise
    too_low, too_high = np.where(at_ub, 0.0, -gradient), np.where(at_lb, 0.0, gradient)
    violation = np.zeros(problem.n_samples)
    np.maximum.at(violation, problem.sample, np.maximum(too_low, too_high))

    # Of a row's variables, such as a tube's two edges, show the one in use, or else the nearest.
    order = np.lexsort((room, -np.abs(result.alpha), problem.sample))
    rows, first = np.unique(problem.sample[order], return_index=True)
    shown = order[first]
    d, alpha, lb, ub = (each[shown] for each in (problem.d, result.alpha, problem.lb, problem.ub))
    f, room, violation = f[rows], room[shown], violation[rows] + 0.0

    columns: dict[str, Any] = {} if model.y is None else {"y": model.y[rows]}
    columns |= {"d": d.astype(int), "alpha": alpha}
    columns |= {"beta": np.where(np.isfinite(ub), ub - alpha, np.nan), "xi": result.slack[rows]}
    if isinstance(model, Classifier):
        words, columns["d*f"] = _MARGIN, d * f
    else:
        words = _TUBE if isinstance(model, TubeRegressor) else _FIT
        words, columns["f"] = _REGION if isinstance(model, OneClass) else words, f

    doubt = min(result.tol, result.certificate.kkt_violation) + _ROUNDING
    side = d * room if words is _FIT else room
    role = np.select([side > doubt, side >= -doubt], words.roles[:2], words.roles[2])
    if isinstance(model, Classifier):
        role = np.where(model.predict(f) != model.y, "misclassified", role)
    bottom, top = "0" if not lb.any() else "lb", "C"
    if not (ub == model.parameters.get("C")).all():
        top = "ub"
    between = "α > 0" if model.hard_margin else f"{bottom} < α < {top}"
    loose, tight, broken = words.conditions
    cases = {
        "none (weight 0)": lb == ub,
        "α = C·weight·ξ": model.name.startswith("LS-") & (lb < ub),
        f"α = {bottom}, {loose}": at_lb[shown],
        f"α = {top}, {broken}": at_ub[shown],
    }
    condition = np.select(list(cases.values()), list(cases), f"{between}, {tight}")
    columns |= {"role": role, "condition": condition, "met": violation <= result.tol}
    return pd.DataFrame(columns | {"violation": violation}, index=rows)

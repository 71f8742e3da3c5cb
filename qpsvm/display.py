"""Problems and results as Markdown with formulas, which is how a notebook shows them."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.kernels import RBF, Linear, Polynomial, Sigmoid

if TYPE_CHECKING:  # they import this module
    from qpsvm.problem import DualProblem
    from qpsvm.result import Result

_SMALL = 8  # matrices of up to this order fit a notebook's width

_NORM, _FORM = r"\tfrac12\|w\|^2", r"\tfrac12\alpha^\top P\alpha"
_SLACK, _POSITIVE = r"\sum_i \,s_i\xi_i", r"\ \ \xi_i \ge 0"
_BALANCE = r"\sum_i d_i\alpha_i = 0"
_TO_C, _TO_1 = r"\ \ 0 \le \alpha_i \le C\,s_i", r"\ \ 0 \le \alpha_i \le s_i"
_TUBE = rf"|y_i - f(x_i)| \le \varepsilon + \xi_i, {_POSITIVE}"
_SQUARES = rf"{_NORM} + \tfrac12 C\sum_i \,s_i e_i^2"

# Each model's primal objective and constraints, then its dual's. sᵢ is a weight, and S their sum.
_MODELS = {
    "hard margin": (
        (_NORM, r"d_i f(x_i) \ge 1"),
        (rf"{_FORM} - \sum_i \alpha_i", rf"{_BALANCE},\ \ \alpha_i \ge 0"),
    ),
    "C-SVC": (
        (rf"{_NORM} + C{_SLACK}", rf"d_i f(x_i) \ge 1 - \xi_i, {_POSITIVE}"),
        (rf"{_FORM} - \sum_i \alpha_i", rf"{_BALANCE}, {_TO_C}"),
    ),
    "ν-SVC": (
        (rf"{_NORM} - \nu S\rho + {_SLACK}", rf"d_i f(x_i) \ge \rho - \xi_i, {_POSITIVE}"),
        (_FORM, rf"\sum_i \alpha_i = \nu S/2 \text{{ in each class}}, {_TO_1}"),
    ),
    "ε-SVR": (
        (rf"{_NORM} + C{_SLACK}", _TUBE),
        (rf"{_FORM} + \sum_i (\varepsilon - d_i y_i)\alpha_i", rf"{_BALANCE}, {_TO_C}"),
    ),
    "ν-SVR": (
        (rf"{_NORM} + C\nu S\varepsilon + C{_SLACK}", _TUBE),
        (
            rf"{_FORM} - \sum_i d_i y_i\alpha_i",
            rf"\sum_i \alpha_i = C\nu S/2 \text{{ on each side}}, {_TO_C}",
        ),
    ),
    "one-class SVM": (
        (rf"{_NORM} - \nu S\rho + {_SLACK}", rf"w\cdot\phi(x_i) \ge \rho - \xi_i, {_POSITIVE}"),
        (_FORM, rf"\sum_i \alpha_i = \nu S, {_TO_1}"),
    ),
    "SVDD": (
        (rf"R^2 + {_SLACK}/(\nu S)", rf"\|\phi(x_i) - w\|^2 \le R^2 + \xi_i, {_POSITIVE}"),
        (
            rf"{_FORM} - \tfrac12\sum_i \alpha_i K(x_i, x_i)",
            rf"\sum_i \alpha_i = 1, {_TO_1}/(\nu S)",
        ),
    ),
    "LS-SVC": ((_SQUARES, r"d_i f(x_i) = 1 - e_i"), (rf"{_FORM} - \sum_i \alpha_i", _BALANCE)),
    "LS-SVR": (
        (_SQUARES, r"f(x_i) = y_i - e_i"),
        (rf"{_FORM} - \sum_i y_i\alpha_i", r"\sum_i \alpha_i = 0"),
    ),
}
_GENERAL = (
    rf"{_FORM} + q^\top\alpha",
    r"A_\text{eq}\alpha = b_\text{eq},\ \ \text{lb} \le \alpha \le \text{ub}",
)
_KERNELS = {
    Linear: r"x\cdot z",
    Polynomial: r"(\gamma\,x\cdot z + \text{coef0})^\text{degree}",
    RBF: r"\exp(-\gamma\|x - z\|^2)",
    Sigmoid: r"\tanh(\gamma\,x\cdot z + \text{coef0})",
}


def of_problem(problem: "DualProblem", *, dual: bool = True) -> str:
    """The primal and the dual in symbols, and the matrices if they are small."""
    model = problem.model
    programs = _MODELS.get("hard margin" if model.hard_margin else model.name, (None, _GENERAL))
    rows = [
        rf"&\text{{{side}:}} && \min\ {program[0]} && \text{{subject to}}\ \ {program[1]}"
        for side, program in zip(("primal", "dual QP"), programs, strict=True)
        if program and (dual or side == "primal")
    ]
    formulas = r"\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}"
    terms = []
    if programs[0] and model.name != "SVDD":
        feature = "x" if type(problem.kernel) is Linear else r"\phi(x)"
        terms.append(rf"f(x) = w\cdot {feature} " + ("+ b" if model.y is not None else r"- \rho"))
    if dual:
        ridge = r" + \delta_{ij}/(C\,s_i)" if programs[0] else r" + \delta_{ij}\text{diagonal}_i"
        terms.append("P_{ij} = d_i d_j K(x_i, x_j)" + ridge * bool(problem.diagonal.any()))
    if (formula := _KERNELS.get(type(problem.kernel))) and (dual or formula != _KERNELS[Linear]):
        terms.append(f"K(x, z) = {formula}")
    where = ", ".join(f"${term}$" for term in terms)
    if programs[0] and _weighted(problem):
        where += "; $s_i$ is the weight of row $i$" + ", and $S$ their sum" * ("S" in formulas)
    else:
        formulas, where = _without_weights(formulas), _without_weights(where)
    if dual:
        where += f". The dual objective is ${-model.objective_scale:g}$ times this QP's"
    parts = [as_text(problem.describe()), f"$${formulas}$$", f"where {where}.{_signs(problem)}"]
    if dual and problem.n_variables <= _SMALL:
        parts.append(_equations({"P": problem.P, "q": problem.q[:, None]}))
        parts.append(_equations({r"A_\text{eq}": problem.A_eq, r"b_\text{eq}": problem.b_eq}))
        parts.append(_equations({r"\text{lb}": problem.lb, r"\text{ub}": problem.ub}))
    return "\n\n".join(parts)


def of_result(result: "Result") -> str:
    """The summary as a table, the decision function, and α if it is short."""
    (name, first), *rest = result.summary().items()
    rows = [f"| {name} | {as_text(first)} |", "|:--|:--|"]
    rows += [f"| {name} | {as_text(text)} |" for name, text in rest]
    parts = ["\n".join(rows), f"$$f(x) = {_decision_function(result)}$$"]
    if result.problem.n_variables <= _SMALL:
        parts.append(_equations({r"\alpha": result.alpha}))
    return "\n\n".join([*parts, _signs(result.problem).strip()]).strip()


def as_lines(summary: dict[str, str]) -> str:
    """A summary for a terminal."""
    return "\n".join(f"{name:<16}{text}" for name, text in summary.items())


def as_text(text: str) -> str:
    """Text that stays text: neither Markdown, HTML nor MathJax sees a sign that it knows."""
    inert = re.sub(r"[^\w ,()=×-]|_", lambda sign: f"&#{ord(sign[0])};", text)
    return f"<code>{inert}</code>"


def _signs(problem: "DualProblem") -> str:
    if (classes := getattr(problem.model, "classes", None)) is not None:
        if (labels := classes.tolist()) == [-1, 1]:
            return ""
        minus, plus = (as_text(repr(label)) for label in labels)
        return f" The label {plus} is $d = +1$, and {minus} is $d = -1$."
    if problem.model.name.endswith("-SVR") and problem.n_variables > problem.n_samples:
        return (
            " Each row has a variable for the tube's upper edge ($d = +1$) and one for its lower."
        )
    return ""


def _weighted(problem: "DualProblem") -> bool:
    model = problem.model
    if model.hard_margin:
        return False
    plain = model.parameters.get("C", 1.0)
    if model.name == "SVDD":
        plain /= model.parameters["nu"] * problem.n_samples
    if problem.diagonal.any():
        return not np.allclose(problem.diagonal * plain, 1)
    return not np.allclose(problem.ub / plain, 1)


def _without_weights(formula: str) -> str:
    formula = formula.replace(r"(C\,s_i)", "C").replace(r"\,s_i", " ")
    return formula.replace("s_i", "1").replace("S", "n")


def _decision_function(result: "Result") -> str:
    recovery, problem = result.recovery, result.problem
    if type(problem.kernel) is Linear and problem.X.shape[1] <= _SMALL:
        w = result.expansion.w[0]
        terms = [rf"{_number(value)}\,x^{{({k + 1})}}" for k, value in enumerate(w)]
    else:
        scale = "" if recovery.scale == 1 else _number(recovery.scale)
        terms = [rf"{scale}\sum_i \alpha_i d_i K(x_i, x)"]
    terms += ["-K(x, x)"] * bool(recovery.self_weight) + [_number(result.b)]
    return " + ".join(terms).replace("+ -", "- ")


def _equations(arrays: dict[str, Any]) -> str:
    """Matrices side by side. A vector is written as a row."""
    written = []
    for name, array in arrays.items():
        rows = r" \\ ".join(" & ".join(map(_number, row)) for row in np.atleast_2d(array))
        transposed = r"^\top" * (array.ndim == 1 and len(array) > 1)
        written.append(rf"{name} = \begin{{bmatrix}} {rows} \end{{bmatrix}}{transposed}")
    return "$$" + r" \qquad ".join(written) + "$$"


def _number(value: float) -> str:
    text = f"{value + 0.0:.4g}".replace("inf", r"\infty")
    return re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", text)
